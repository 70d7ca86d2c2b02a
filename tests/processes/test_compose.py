"""Runs the compose file's own commands and settings as local processes, with no Docker engine."""

import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import yaml

from tests.support.postgres import free_port
from tests.support.processes import Installation, finished_job, http_client, wait_for
from tests.support.shops import checkerboard

ROOT = Path(__file__).parents[2]


def test_the_services_work_together_on_postgres(postgres_url, tmp_path):
    subprocess.run(["make", "--silent", "--file", ROOT / "Makefile", ".env"], check=True)
    secrets = dict(line.split("=") for line in Path(".env").read_text().splitlines())
    assert (Path(".env").stat().st_mode & 0o777, {len(secret) for secret in set(secrets.values())}) == (0o600, {48})

    port, text = free_port(), (ROOT / "docker-compose.yml").read_text()
    text = re.sub(r"\$\{(\w+):\?[^}]*}", lambda match: secrets[match[1]], re.sub(r"\$\{\w+:-([^}]*)}", r"\1", text))
    local = {
        f"postgresql://crossrec:{secrets['POSTGRES_PASSWORD']}@postgres:5432/crossrec": postgres_url,
        "/var/lib/crossrec/models": str(tmp_path / "volume"),
        "0.0.0.0": "127.0.0.1",
        "8000": str(port),
    }
    services = yaml.safe_load(re.sub("|".join(map(re.escape, local)), lambda match: local[match[0]], text))["services"]

    def container(name):
        each = Installation(tmp_path / name, api_key=None, admin_key=None)
        each.env |= services[name]["environment"]
        assert services[name]["command"][0] == "crossrec"
        assert any(
            volume.startswith("models:" + each.env["CROSSREC_MODEL_STORE"]) for volume in services[name]["volumes"]
        )
        return each, services[name]["command"][1:]

    migrate, arguments = container("migrate")
    migrate.run(*arguments)
    with ExitStack() as stack, http_client(port, secrets["CROSSREC_ADMIN_KEY"]) as http:
        for each, arguments in map(container, ("api", "worker")):
            stack.enter_context(each.started(*arguments))
        health_check = [sys.executable, *services["api"]["healthcheck"]["test"][2:]]
        wait_for(lambda: subprocess.run(health_check, capture_output=True).returncode == 0, pause=0.5)
        http.post("/v1/events", json={"events": checkerboard(15, ratings=False)}).raise_for_status()
        job = finished_job(http, http.post("/v1/admin/retrain").json()["job_id"])
        assert (
            http.get("/v1/recommendations?domain=films&user_id=u0").json()["model_version"]
            == job["model_version"]
            is not None
        )
