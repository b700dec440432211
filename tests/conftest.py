import os
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"

# No test may attach to a developer's own cluster, or inherit a token.
os.environ["RAY_ADDRESS"] = "local"
os.environ.pop("ENSEMBLE_SEARCH_TOKEN", None)


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    from tests.toy import build_model

    return build_model(tmp_path_factory.mktemp("tiny") / "model")


@pytest.fixture(scope="session")
def shared_data():
    if not (SHARED / "data").is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return SHARED / "data"
