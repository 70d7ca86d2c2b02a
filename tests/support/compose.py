"""The compose file's services, for where there is no Docker engine to run them."""

import json
import re
import subprocess
from pathlib import Path

import yaml

from tests.support.processes import finished_job, http_client, wait_for
from tests.support.shops import checkerboard

ROOT = Path(__file__).parents[2]


def make_secrets():
    """Writes `.env` in the working folder, as `make up` does."""
    subprocess.run(["make", "--silent", "--file", ROOT / "Makefile", ".env"], check=True)
    return dict(line.split("=") for line in Path(".env").read_text().splitlines())


def local_services(secrets, postgres_url, port, replacements=()):
    """With the variables filled in, and with addresses on loopback."""
    text = re.sub(r"\$\{\w+:-([^}]*)}", r"\1", (ROOT / "docker-compose.yml").read_text())
    text = re.sub(r"\$\{(\w+):\?[^}]*}", lambda match: secrets[match[1]], text)
    local = {
        f"postgresql://crossrec:{secrets['POSTGRES_PASSWORD']}@postgres:5432/crossrec": postgres_url,
        "0.0.0.0": "127.0.0.1",
        "8000": str(port),
        **dict(replacements),
    }
    return yaml.safe_load(re.sub("|".join(map(re.escape, local)), lambda match: local[match[0]], text))["services"]


def wait_until_healthy(services, execute):
    """`execute(service, *command, input=None)` runs a command in a service's container."""
    for name in ("api", "worker"):
        check = services[name]["healthcheck"]["test"][1:]
        wait_for(lambda name=name, check=check: execute(name, *check).returncode == 0, 300, pause=0.5)


def assert_imports_trains_and_recommends(execute, port, secrets, users):
    events = "".join(json.dumps(each) + "\n" for each in checkerboard(users, ratings=False))
    imported = execute("worker", "crossrec", "import", "events", "-", input=events)
    assert imported.returncode == 0, imported.stderr
    with http_client(port, secrets["CROSSREC_ADMIN_KEY"]) as http:
        job = finished_job(http, http.post("/v1/admin/retrain").json()["job_id"])
        assert job["status"] == "succeeded", job
        ranking = http.get("/v1/recommendations?domain=films&user_id=u0").json()
    assert (ranking["model_version"], ranking["strategy"]) == (job["model_version"], "personalized")
    assert len(ranking["items"]) == 10
