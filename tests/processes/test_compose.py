"""Runs the compose file's own commands and settings as local processes. `test_image` runs them in the images."""

import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from tests.support import compose
from tests.support.postgres import free_port
from tests.support.processes import Installation


def test_the_services_work_together_on_postgres(postgres_url, tmp_path):
    secrets, port, containers = compose.make_secrets(), free_port(), {}
    assert (Path(".env").stat().st_mode & 0o777, {len(secret) for secret in set(secrets.values())}) == (0o600, {48})
    services = compose.local_services(secrets, postgres_url, port, {"/var/lib/crossrec/models": f"{tmp_path}/volume"})
    for name in ("migrate", "api", "worker"):
        containers[name] = each = Installation(tmp_path / name, api_key=None, admin_key=None)
        each.env |= services[name]["environment"] | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
        assert f"models:{each.env['CROSSREC_MODEL_STORE']}" in services[name]["volumes"]

    def execute(name, *command, **options):
        own = {"env": containers[name].env, "cwd": containers[name].home}
        return subprocess.run(command, capture_output=True, text=True, **own, **options)

    assert execute("migrate", *services["migrate"]["command"]).returncode == 0
    assert execute("worker", *services["worker"]["healthcheck"]["test"][1:]).returncode != 0
    with ExitStack() as stack:
        for name in ("api", "worker"):
            stack.enter_context(containers[name].started(*services[name]["command"][1:]))
        compose.wait_until_healthy(services, execute)
        compose.assert_imports_trains_and_recommends(execute, port, secrets, users=15)
