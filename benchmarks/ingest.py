"""POST /v1/events in batches of 1,000 on Postgres, against a route that uses the ORM's `add_all`."""

import json
import time
from itertools import islice

import pandas as pd

from benchmarks import generated
from benchmarks.load import peer_service
from crossrec_app.demo.generator import generate
from tests.support.processes import Installation
from tests.support.shops import write_generated

BATCH, BATCHES, WARM_UP = 1_000, 110, 10


def run(options):
    events = pd.read_csv(write_generated(generate(20_000, 5_000, BATCH * BATCHES), options.scratch / "events.csv"))
    records = iter(json.loads(events.drop_duplicates().to_json(orient="records")))
    bodies = [json.dumps({"events": list(islice(records, BATCH))}).encode() for _ in range(BATCHES)]
    rows = []
    for name, start_service in (
        ("crossrec", lambda each: each.serving("--no-worker")),
        ("ORM add_all", lambda each: peer_service(each, 1)),
    ):
        with generated.empty_postgres() as url:
            installation = Installation(options.scratch / "home", url)
            installation.run("migrate")
            with start_service(installation) as http:
                for n, body in enumerate(bodies):
                    if n == WARM_UP:
                        start, stored = time.perf_counter(), 0
                    answer = http.post(
                        "/v1/events", content=body, headers={"Content-Type": "application/json"}
                    ).raise_for_status()
                    if n >= WARM_UP:
                        stored += answer.json()["accepted"]
                rows.append({"route": name, "events/s": stored / (time.perf_counter() - start)})
    return rows, {"ratio": rows[0]["events/s"] / rows[1]["events/s"]}
