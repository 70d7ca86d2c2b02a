"""crossrec as a user would set it up on a data set."""

import hashlib
import shutil
from contextlib import contextmanager

from crossrec import Client
from tests.support.processes import API_KEY, Installation


@contextmanager
def trained_service(options, events, items=None):
    """A client of it. Sets with the same training rows share one training, and each gets a copy of the result."""
    files = {"events": events.to_csv(index=False)} | ({} if items is None else {"items": items.to_csv(index=False)})
    trained = options.scratch / hashlib.sha256("".join(files.values()).encode()).hexdigest()
    if not trained.exists():
        shop = Installation(trained)
        for kind, text in files.items():
            shop.run("import", kind, "-", input=text)
        shop.run("train")
    shutil.rmtree(home := options.scratch / "home", ignore_errors=True)
    shop = Installation(shutil.copytree(trained, home), access_log=False)
    with shop.serving("--no-worker") as http, Client(str(http.base_url), API_KEY) as client:
        yield client


def listed_ids(ranking):
    assert ranking.model_version, "no model is live"
    return [item.item_id for item in ranking.items]
