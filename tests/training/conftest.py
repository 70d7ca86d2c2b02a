import pytest

from tests.support.shops import dataset_of, train_on
from tests.support.timed_shops import arrived, timed_shop


@pytest.fixture(scope="session")
def drifting_shop():
    return timed_shop(700, drifting=True)


@pytest.fixture(scope="session")
def drifting_log(drifting_shop, tmp_path_factory):
    return dataset_of(arrived(drifting_shop.events), tmp_path_factory.mktemp("log"))


@pytest.fixture(scope="session")
def drifting_checkpoint(drifting_log, once):
    return once("drifting", lambda: train_on(drifting_log).checkpoint)
