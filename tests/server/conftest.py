import pytest
from support.servers import babbler, pairs_of, running

from dragoman import Translator


@pytest.fixture(scope="session", autouse=True)
def no_proxy():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "127.0.0.1")
        patch.delenv("DRAGOMAN_API_KEY", raising=False)
        yield


@pytest.fixture(scope="session")
def toy_model(tmp_path_factory):
    return babbler(tmp_path_factory.mktemp("toy"))


@pytest.fixture(scope="session")
def toy_pairs(toy_model):
    return pairs_of(toy_model)


@pytest.fixture(scope="session")
def toy(toy_pairs):
    """A server that quickly translates English into nonsense."""
    with running(toy_pairs) as server:
        yield server


@pytest.fixture(scope="session")
def real_pairs(t5_small):
    return pairs_of(t5_small, targets=("de", "fr"))


@pytest.fixture(scope="session")
def real(real_pairs):
    with running(real_pairs) as server:
        yield server


@pytest.fixture(scope="session")
def german(t5_small):
    return Translator(t5_small, target="de", threads=1)
