"""Public data and hub models: absent ones skip a test, or fail it under CI=true."""

import os

import pytest
from fetch_data import data_folder

DATA = data_folder()
QUICK = os.environ.get("DRAGOMAN_TEST_QUICK") == "1"
IN_CI = os.environ.get("CI") == "true"
WAIT = 90 if IN_CI else 30
"""Seconds before a test gives up on a server, a browser or a thread. CI runs other checks meanwhile."""


def unavailable(reason):
    if IN_CI:
        pytest.fail(reason)
    pytest.skip(reason)


def skip_if_quick(need):
    """`make test-quick` needs nothing but the repository, so whatever asks for more leaves it out."""
    if QUICK:
        pytest.skip(f"needs {need}")


def data_file(name):
    skip_if_quick("the test data")
    if not (DATA / name).exists():
        unavailable(f"{name} is not in the test data folder; run `make data`")
    return DATA / name


def hub_model(name):
    """`name`, once it is known to load."""
    skip_if_quick("a hub model")
    from dragoman.errors import DragomanError
    from dragoman.model_store.locate import locate

    try:
        locate(name, kind="any")
    except DragomanError as error:
        unavailable(f"{name} cannot be fetched: {error}")
    return name


def registry_copy():
    """A folder laid out as Mozilla's registry, with the models for en-pt and pt-en."""
    return data_file("bergamot/db/models.json").parents[1]


def firefox_model(pair, cache):
    """The path of the model's folder, fetched from the registry's copy into `cache`."""
    from dragoman.model_store.locate import locate

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DRAGOMAN_CACHE", str(cache))
        patch.setenv("DRAGOMAN_REGISTRY", str(registry_copy()))
        return str(locate(f"firefox:{pair}").path)
