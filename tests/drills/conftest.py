import pytest

from tests.support.drills import stocked


@pytest.fixture
def migrated():
    """The real commands start on an empty database."""
    return False


@pytest.fixture
def shop(tmp_path, postgres_url, checkpoint_folder):
    return stocked(tmp_path / "home", postgres_url, checkpoint_folder, job_lease_seconds=4)
