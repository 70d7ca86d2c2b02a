"""uvicorn and the application in a thread of the test's own process, on a real database."""

import asyncio
import io
import json
import shutil
import threading
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

import uvicorn

from crossrec.reports import as_json
from crossrec.storage import versions
from crossrec.storage.domains import ensure_domains
from crossrec_app.api import create_app
from crossrec_app.cli import app as command_line
from tests.support.postgres import free_port
from tests.support.processes import http_client, wait_for


class Api:
    def __init__(self, http, settings, backend):
        self.http, self.settings, self.backend, self.service = http, settings, backend, backend.service

    def ok(self, method, path, body=None, **query):
        response = self.http.request(method, path, json=body, params=query)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def refused(self, status, method, path, body=None, **query):
        """The problem's detail."""
        response = self.http.request(method, path, json=body, params=query)
        assert (response.status_code, response.headers["content-type"]) == (status, "application/problem+json"), (
            response.text
        )
        return response.json()["detail"]

    def send(self, *events):
        return self.ok("POST", "/v1/events", {"events": events})

    def put_items(self, *items):
        return self.ok("POST", "/v1/items", {"items": items})

    def events(self, user_id):
        return self.ok("GET", "/v1/events", user_id=user_id, limit=1000)["events"]

    def recommend(self, domain, user_id=None, **options):
        return self.ok("POST", "/v1/recommendations", {"domain": domain, "user_id": user_id, **options})

    def rerank(self, domain, user_id, item_ids):
        return self.ok("POST", "/v1/rerank", {"domain": domain, "user_id": user_id, "item_ids": item_ids})

    def similar(self, domain, item_id, **options):
        return self.ok("GET", "/v1/similar-items", domain=domain, item_id=item_id, **options)

    def predict(self, user_id, *items, **more):
        wanted = [{"domain": domain, "item_id": item_id} for domain, item_id in items]
        return self.ok("POST", "/v1/predictions", {"user_id": user_id, "items": wanted, **more})["predictions"]

    def go_live(self, checkpoint, folder):
        """As adding and activating it would, but without reading its files four times."""
        version = checkpoint.provenance.version
        shutil.copytree(folder, self.settings.home / "models" / version)
        with self.service.database.write() as connection:
            ensure_domains(connection, checkpoint.model.items.domains, checkpoint.model.scales)
            versions.register_version(connection, as_json(checkpoint.provenance))
            versions.activate_version(connection, version)
        self.service.versions.follow()

    def exported(self, what, *options):
        return exported(self.settings, what, *options)


def ids(ranking):
    return [item["item_id"] for item in ranking["items"]]


class _PromptServer(uvicorn.Server):
    """Stops without uvicorn's pauses, which would add a minute to the suite."""

    def __init__(self, config):
        super().__init__(config)
        self.stopping = threading.Event()

    async def main_loop(self):
        await self.on_tick(0)
        await asyncio.to_thread(self.stopping.wait)

    async def shutdown(self, sockets=None):
        for each in (*self.servers, *(connection.transport for connection in self.server_state.connections)):
            each.close()
        await self.lifespan.shutdown()


@contextmanager
def running_api(settings, ticket=None):
    server = _PromptServer(
        uvicorn.Config(create_app(settings, ticket), port=free_port(), log_config=None, access_log=False)
    )
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        wait_for(lambda: server.started or not thread.is_alive(), pause=0.005)
        with http_client(server.config.port) as http:
            yield Api(http, settings, server.lifespan.state["backend"])
    finally:
        server.stopping.set()
        thread.join()


def cli(settings, *arguments):
    """Runs a command in this process and returns its stdout and stderr. Its errors are raised."""
    environment = {"CROSSREC_HOME": str(settings.home), "CROSSREC_DATABASE_URL": settings.resolved_database_url()}
    with (
        mock.patch.dict("os.environ", environment),
        redirect_stdout(io.StringIO()) as out,
        redirect_stderr(io.StringIO()) as err,
    ):
        command_line([str(argument) for argument in arguments], standalone_mode=False)
    return out.getvalue(), err.getvalue()


def exported(settings, what, *options):
    cli(settings, "export", what, "--out", "exported.jsonl", *options)
    with Path("exported.jsonl").open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]
