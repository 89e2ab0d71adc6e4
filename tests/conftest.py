from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared_data():
    """Third-party data kept beside the checkout; tests that need it skip without it."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("../shared is absent")
    return folder
