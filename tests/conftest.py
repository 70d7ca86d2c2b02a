import gc
import os
import pickle
import shutil
from importlib import import_module

import pytest
from filelock import FileLock
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings
from sqlalchemy import make_url

if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # the other workers have the other cores
# Before torch, for the sake of what it sets up.
import_module("crossrec_training")

from crossrec.checkpoint.format import write_checkpoint  # noqa: E402
from crossrec.settings import Settings  # noqa: E402
from crossrec.storage.schema import open_database  # noqa: E402
from tests.support import postgres, shops, storefront  # noqa: E402
from tests.support.processes import ADMIN_KEY, API_KEY, Installation  # noqa: E402

hypothesis_settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
hypothesis_settings.load_profile("seeded")

GIVEN_POSTGRES = os.environ.get("CROSSREC_TEST_DATABASE_URL")
NO_SKIPS = bool(os.environ.get("CROSSREC_TEST_NO_SKIPS"))


def pytest_configure():
    for name in [name for name in os.environ if name.startswith("CROSSREC_") and "_TEST_" not in name]:
        del os.environ[name]


def pytest_collection_modifyitems(config, items):
    """Without a GPU, its tests are left out and not skipped, so that a skip always means a missing part."""
    import torch

    if not torch.cuda.is_available():
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("cuda")])
        items[:] = [item for item in items if not item.get_closest_marker("cuda")]


def pytest_collection_finish():
    gc.freeze()  # or each full collection would go over all the imported modules


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and NO_SKIPS:
        report.outcome, report.longrepr = "failed", f"no skip is allowed here: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def _away_from_any_real_installation(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def postgres_server():
    if GIVEN_POSTGRES:
        yield GIVEN_POSTGRES
    elif postgres.find_binaries():
        with postgres.Cluster() as cluster:
            yield cluster.url
    else:
        pytest.skip(postgres.HOW_TO_GET)


@pytest.fixture
def migrated():
    """Whether a test's database starts as a copy of a migrated one, which is quicker than migrating it."""
    return True


@pytest.fixture(scope="session")
def postgres_template(postgres_server):
    with postgres.empty_database(postgres_server) as url:
        with open_database(Settings(database_url=url)):
            pass
        yield make_url(url).database


@pytest.fixture(scope="session")
def sqlite_template(tmp_path_factory):
    with open_database(Settings(home=(home := tmp_path_factory.mktemp("template")))):
        return home


@pytest.fixture
def postgres_url(postgres_server, postgres_template, migrated):
    with postgres.empty_database(postgres_server, template=postgres_template if migrated else "template0") as url:
        yield url


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request):
    """None for the embedded default."""
    return request.getfixturevalue("postgres_url") if request.param == "postgres" else None


@pytest.fixture
def settings(tmp_path, database_url, sqlite_template, migrated):
    if migrated and not database_url:
        shutil.copytree(sqlite_template, tmp_path / "home", dirs_exist_ok=True)
    return Settings(
        home=tmp_path / "home", database_url=database_url, api_key=API_KEY, admin_key=ADMIN_KEY, access_log=False
    )


@pytest.fixture
def database(settings):
    with open_database(settings) as database:
        yield database


@pytest.fixture
def installation(tmp_path, database_url):
    return Installation(tmp_path / "home", database_url)


@pytest.fixture(scope="session")
def once(tmp_path_factory):
    """Makes a costly value in one of the workers, for all of them."""
    own = tmp_path_factory.getbasetemp()
    folder = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own

    def get(name, make):
        with FileLock(folder / f"{name}.lock"):
            if not (path := folder / f"{name}.pickle").exists():
                path.write_bytes(pickle.dumps(make()))
            return pickle.loads(path.read_bytes())

    return get


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    return shops.dataset_of(shops.checkerboard(), tmp_path_factory.mktemp("dataset"))


@pytest.fixture(scope="session")
def checkpoint(dataset, once):
    return once("checkerboard", lambda: shops.train_on(dataset).checkpoint)


@pytest.fixture(scope="session")
def retrained(dataset, checkpoint, once):
    """From the same data with another seed, while `checkpoint` is live."""
    return once("retrained", lambda: shops.train_on(dataset, checkpoint, seed=1))


@pytest.fixture(scope="session")
def checkpoint_folder(checkpoint, tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkpoint")
    write_checkpoint(checkpoint, folder)
    return folder


@pytest.fixture(scope="session")
def gift_log(tmp_path_factory):
    return storefront.read(tmp_path_factory.mktemp("gifts"), storefront.events(), storefront.items())


@pytest.fixture(scope="session")
def gift_checkpoint(gift_log, once):
    return once("gifts", lambda: shops.train_on(gift_log).checkpoint)
