"""Builds and runs the images with no Docker engine and no registry. It needs root, buildah and debootstrap."""

import ast
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.support.compose import ROOT

BASE = "localhost/python-base"


class Buildah:
    """Keeps everything in one folder. Containers share this machine's network."""

    def __init__(self, folder):
        self._folder, self._containers = folder, {}
        self._program = ["buildah", "--storage-driver", "vfs", "--root", folder / "root", "--runroot", folder / "run"]
        self._pip = pip_settings()

    def make_base(self):
        """Debian with Python, whose pip reaches what this machine's does."""
        tree, packages = self._folder / "base", "--include=python3,python3-venv,ca-certificates"
        subprocess.run(["debootstrap", "--variant=minbase", packages, "bookworm", tree], check=True)
        (tree / "etc/pip.conf").write_text("[global]\n" + "".join(f"{k} = {v}\n" for k, v in self._pip.items()))
        self._call("copy", container := self._call("from", "scratch"), tree, "/")
        self._call("config", "--env", "PATH=/usr/sbin:/usr/bin:/sbin:/bin", container)
        self._call("commit", "--rm", container, BASE)

    def create(self, name, service):
        """Builds a compose service's image, and makes its container, with volumes that start as the image has them."""
        target, mounts = service["build"]["target"], []
        if target not in self._call("images", "--format", "{{.Name}}").replace("localhost/", "").split():
            options = [f"--volume={path}:{path}:ro" for path in self._local_packages()]
            options += ["--target", target, "--tag", target, "--build-arg", f"PYTHON_IMAGE={BASE}"]
            subprocess.run([*self._program, "build", "--isolation", "chroot", *options, ROOT], check=True)
        container = self._call("from", "--pull-never", target)
        for volume, path in (each.split(":") for each in service["volumes"]):
            if not (self._folder / volume).exists():
                subprocess.run(["cp", "-a", self._call("mount", container) + path, self._folder / volume], check=True)
            mounts.append(f"--volume={self._folder / volume}:{path}")
        variables = (f"--env={key}={value}" for key, value in service["environment"].items())
        self._containers[name] = [*self._program, "run", "--isolation", "chroot", *mounts, *variables, container, "--"]

    def execute(self, name, *command, **options):
        return subprocess.run([*self._containers[name], *command], capture_output=True, text=True, **options)

    @contextmanager
    def started(self, name, command):
        with subprocess.Popen([*self._containers[name], *command], stdin=subprocess.DEVNULL) as process:
            try:
                yield
            finally:
                process.terminate()

    def _local_packages(self):
        """The paths in pip's settings. An index on disk has its files beside its pages, so that is its parent."""
        found = (
            Path(path).parent if "index" in name else Path(path)
            for name, value in self._pip.items()
            for path in re.findall(r"(?:^|\s|file://)(/[^/\s]\S*)", value)
        )
        return sorted(set(filter(Path.exists, found)))

    def _call(self, *arguments):
        return subprocess.run(
            [*self._program, *arguments], stdout=subprocess.PIPE, text=True, check=True
        ).stdout.strip()


def pip_settings():
    """Those that say where packages come from."""
    listed = subprocess.run([sys.executable, "-m", "pip", "config", "list"], capture_output=True, text=True).stdout
    found = re.findall(r"^\S+\.(cert|proxy|index-url|extra-index-url|find-links|trusted-host)=(.*)$", listed, re.M)
    return {name: " ".join(ast.literal_eval(value).split()) for name, value in found}
