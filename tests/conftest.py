import os

import pytest
from hypothesis import settings
from support.resources import hub_model

# The tests' models are too small to gain from threads, and PyTorch's crawl when the machine is busy.
# Tests of threading ask for their own number.
for name in ("DRAGOMAN_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(name, "1")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def t5_small():
    return hub_model("google-t5/t5-small")
