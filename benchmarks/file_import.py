"""The whole `crossrec import events` command, against a bare COPY and against pandas, into the same indexed table."""

import time
from contextlib import nullcontext

import duckdb
import pandas as pd
import psycopg
from sqlalchemy import create_engine

from benchmarks import generated
from benchmarks.load import timed_command
from crossrec_app.demo.generator import generate
from tests.support.processes import Installation
from tests.support.shops import write_generated

PANDAS_ROWS = 2_000_000  # at most: it holds them all in memory


def run(options):
    rows = options.size or 2_000_000
    source = write_generated(generate(rows // 20, rows // 120, rows), options.scratch / "events.csv")
    clean = options.scratch / "clean.csv"
    duckdb.sql(f"""
        SELECT user_id, domain, item_id, type, rating, "timestamp" * 1000000 AS occurred_at, 0 AS received_at
        FROM read_csv('{source}')
        QUALIFY row_number() OVER (PARTITION BY user_id, domain, item_id, "timestamp") = 1 ORDER BY 6
    """).to_csv(str(clean))

    def ours(installation, _):
        return rows, {"peak MB": timed_command(installation, "import", "events", source)["MB"]}

    def copy(_, url):
        names = "user_id, domain, item_id, type, rating, occurred_at, received_at"
        statement = f"COPY events ({names}) FROM STDIN (FORMAT csv, HEADER)"
        with psycopg.connect(url) as connection, connection.cursor().copy(statement) as sink, clean.open("rb") as file:
            while block := file.read(2**20):
                sink.write(block)
        return rows, {}

    def pandas(_, url):
        engine = create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
        pd.read_csv(clean, nrows=PANDAS_ROWS).to_sql(
            "events", engine, if_exists="append", index=False, chunksize=50_000
        )
        engine.dispose()
        return min(rows, PANDAS_ROWS), {}

    table, rates = [], {}
    for database, work in (
        ("Postgres", ours),
        ("Postgres", copy),
        ("Postgres", pandas),
        ("SQLite", ours),
        ("SQLite", pandas),
    ):
        with generated.empty_postgres() if database == "Postgres" else nullcontext() as url:
            installation = Installation(options.scratch / f"{database}-{work.__name__}", url)
            installation.run("migrate")
            start = time.perf_counter()
            count, more = work(installation, url or f"sqlite:///{installation.home}/crossrec.db")
            rates[database, work] = count / (time.perf_counter() - start)
        names = {ours: "crossrec import", copy: "COPY of clean rows", pandas: "pandas.to_sql"}
        table.append({"database": database, "way": names[work], "rows": count, "rows/s": rates[database, work], **more})
    against_pandas = {
        f"pandas_ratio_{name.lower()}": rates[name, ours] / rates[name, pandas] for name in ("Postgres", "SQLite")
    }
    return table, {"ratio": rates["Postgres", ours] / rates["Postgres", copy], **against_pandas}
