"""POST /v1/events in batches of 1,000 on Postgres, against hand-built routes with SQLAlchemy."""

import json
import time
from itertools import islice

import pandas as pd

from benchmarks import generated
from benchmarks.load import peer_service
from crossrec_app.demo.generator import generate
from tests.support.processes import Installation
from tests.support.shops import write_generated

BATCH, BATCHES, WARM_UP = 1_000, 60, 10
ROUTES = {
    "crossrec": "v1",
    "Core, many rows to a statement": "core",
    "Core, executemany": "executemany",
    "ORM add_all": "orm",
}


def run(options):
    events = pd.read_csv(write_generated(generate(20_000, 5_000, BATCH * BATCHES), options.scratch / "events.csv"))
    records = iter(json.loads(events.drop_duplicates().to_json(orient="records")))
    bodies = [json.dumps({"events": list(islice(records, BATCH))}).encode() for _ in range(BATCHES)]
    rows = []
    for name, prefix in ROUTES.items():
        with generated.empty_postgres() as url:
            installation = Installation(options.scratch / "home", url)
            installation.run("migrate")
            with installation.serving("--no-worker") if prefix == "v1" else peer_service(installation, 1) as http:
                for n, body in enumerate(bodies):
                    if n == WARM_UP:
                        start, stored = time.perf_counter(), 0
                    answer = http.post(
                        f"/{prefix}/events", content=body, headers={"Content-Type": "application/json"}
                    ).raise_for_status()
                    if n >= WARM_UP:
                        stored += answer.json()["accepted"]
                rows.append({"route": name, "events/s": stored / (time.perf_counter() - start)})
    return rows, {"ratio": rows[0]["events/s"] / max(row["events/s"] for row in rows[1:])}
