import pytest
from hypothesis import settings
from support.resources import hub_model

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def t5_small():
    return hub_model("google-t5/t5-small")
