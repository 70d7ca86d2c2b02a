import pytest


@pytest.fixture
def migrated():
    """The real commands start on an empty database."""
    return False
