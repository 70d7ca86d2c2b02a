"""A throwaway Postgres cluster from the machine's own binaries."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import psycopg
from sqlalchemy import make_url

HOW_TO_GET = "no Postgres: install it (apt-get install postgresql) or set CROSSREC_TEST_DATABASE_URL"
PGBOUNCER = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def find_binaries():
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return Path(found).resolve().parent if found else None


class Cluster:
    def __init__(self, *, durable=False):
        self.binaries, self.port, self._durable = find_binaries(), free_port(), durable
        self.url = f"postgresql://postgres@127.0.0.1:{self.port}/postgres"
        self._folder = Path(tempfile.mkdtemp(prefix="crossrec-postgres-"))
        self._user = "nobody" if os.geteuid() == 0 else None  # Postgres refuses to run as root

    def __enter__(self):
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run("initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")
        self.start()
        return self

    def __exit__(self, *_):
        self._run("pg_ctl", "stop", "--mode=immediate", check=False)
        shutil.rmtree(self._folder)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self._folder}" + " -c fsync=off" * (not self._durable)
        self._run("pg_ctl", "start", "--log", self._folder / "log", "--options", options)

    def crash(self):
        self._run("pg_ctl", "stop", "--mode=immediate")

    def _run(self, program, *arguments, check=True):
        command = [self.binaries / program, "--pgdata", self._folder / "data", *arguments]
        subprocess.run(command, user=self._user, cwd=self._folder, check=check, stdout=subprocess.DEVNULL)


@contextmanager
def empty_database(server_url, encoding="UTF8", template="template0"):
    name, url = f"crossrec_test_{uuid.uuid4().hex}", make_url(server_url).set(drivername="postgresql")
    with psycopg.connect(url.render_as_string(False), autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name} TEMPLATE {template} LOCALE 'C' ENCODING '{encoding}'")
    try:
        yield url.set(database=name).render_as_string(False)
    finally:
        with psycopg.connect(url.render_as_string(False), autocommit=True) as connection:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


def settle(url):
    """Does now what autovacuum would do in the middle of a measurement."""
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("VACUUM ANALYZE")
        connection.execute("CHECKPOINT")


def execute(url, statement):
    with psycopg.connect(url, autocommit=True, application_name="test") as connection:
        connection.execute(statement)


def drop_connections(url):
    others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
    execute(url, f"SELECT pg_terminate_backend(pid, 5000) {others}")


@contextmanager
def pgbouncer(url):
    """In transaction mode, with fewer server sessions than clients, which it hands out in turn."""
    server, port = make_url(url), free_port()
    login = f"user={server.username}" + f" password={server.password}" * bool(server.password)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        (config := Path(folder, "pgbouncer.ini")).write_text(
            f"[databases]\nshop = host={server.host} port={server.port or 5432} dbname={server.database} {login}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
            "pool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n"
        )
        user = "nobody" if os.geteuid() == 0 else None
        with subprocess.Popen([PGBOUNCER, config], user=user, stderr=subprocess.PIPE, text=True) as process:
            try:
                assert any("process up" in line for line in process.stderr)
                yield f"postgresql://{server.username}@127.0.0.1:{port}/shop"
            finally:
                process.kill()
