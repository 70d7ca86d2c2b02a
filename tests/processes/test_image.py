"""Builds the images, and takes them through an import, a retrain and a recommendation."""

import os
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support import compose
from tests.support.buildah import Buildah
from tests.support.postgres import free_port

pytestmark = pytest.mark.image


def in_docker(stack, request, port, secrets):
    """The real compose file, as a project of its own."""
    with Path(".env").open("a") as file:
        file.write(f"PORT={port}\n")
    project = ("--project-name", f"crossrec-test-{port}", "--env-file", Path(".env").resolve())
    program = ["docker", "compose", "--file", compose.ROOT / "docker-compose.yml", *project]
    stack.callback(subprocess.run, [*program, "down", "--volumes", "--rmi", "local"])
    subprocess.run([*program, "up", "--build", "--detach", "--wait"], check=True)

    def execute(name, *command, **options):
        return subprocess.run([*program, "exec", "-T", name, *command], capture_output=True, text=True, **options)

    return execute


def in_buildah(stack, request, port, secrets):
    """Each service's own command, settings, volumes and health check, against this machine's Postgres."""
    if os.geteuid() or not all(map(shutil.which, ("buildah", "debootstrap"))):
        pytest.fail("this needs a Docker engine, or else root with buildah and debootstrap")
    services = compose.local_services(secrets, request.getfixturevalue("postgres_url"), port)
    (folder := Path("containers").resolve()).mkdir()
    stack.callback(shutil.rmtree, folder)
    (buildah := Buildah(folder)).make_base()
    for name in ("migrate", "api", "worker"):
        buildah.create(name, services[name])
    migrated = buildah.execute("migrate", *services["migrate"]["command"])
    assert migrated.returncode == 0, migrated.stderr
    for name in ("api", "worker"):
        stack.enter_context(buildah.started(name, services[name]["command"]))
    compose.wait_until_healthy(services, buildah.execute)
    return buildah.execute


def test_the_images_import_retrain_and_recommend(request):
    has_engine = shutil.which("docker") and subprocess.run(["docker", "info"], capture_output=True).returncode == 0
    secrets, port = compose.make_secrets(), free_port()
    with ExitStack() as stack:
        execute = (in_docker if has_engine else in_buildah)(stack, request, port, secrets)
        compose.assert_imports_trains_and_recommends(execute, port, secrets, users=90)
        assert [execute(name, "id", "-u").stdout.strip() for name in ("api", "worker")] == ["10001"] * 2
        assert "needs torch" in execute("api", "crossrec", "train").stderr
        for name in ("api", "worker"):
            print(name, execute(name, "du", "-sm", "/opt/crossrec").stdout)
