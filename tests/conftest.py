import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def cases():
    return Path(__file__).parent / "cases"


@pytest.fixture(scope="session")
def public_data():
    """The folder of the public test sets."""
    if not os.environ.get("COPT_DATA"):
        pytest.skip("COPT_DATA is not set")
    return Path(os.environ["COPT_DATA"]).resolve()
