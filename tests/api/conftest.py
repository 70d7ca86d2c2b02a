import pytest

from tests.support import shops
from tests.support.api import running_api


@pytest.fixture
def api(settings):
    """An empty installation."""
    with running_api(settings) as api:
        yield api


@pytest.fixture
def shop(api, checkpoint, checkpoint_folder):
    """The checkerboard shop with its catalog, the events of its first users, and a live model."""
    api.put_items(*shops.catalog())
    api.send(*shops.checkerboard(users=30))
    api.go_live(checkpoint, checkpoint_folder)
    return api


@pytest.fixture(params=["trained", "untrained"])
def any_shop(request, api):
    """For what must hold both with a model and on the fallback path."""
    if request.param == "trained":
        return request.getfixturevalue("shop")
    api.put_items(*shops.catalog())
    api.send(*shops.checkerboard(users=30))
    return api
