"""python -m benchmarks NAME"""

import argparse
import json
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

MODULES = {
    "next": "accuracy.next_events",
    "likes": "accuracy.likes",
    "ratings": "accuracy.ratings",
    **{name: name for name in ("training", "etl", "sequence", "isgd", "gpu", "processes", "scale")},
    **{name: name for name in ("serving", "rules", "results", "experiments", "export", "routes", "ingest")},
    "import": "file_import",
}

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("name", choices=MODULES)
parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"), help="the public data sets' folder")
parser.add_argument("--set", help="another data set in that folder; for accuracy, several with commas between them")
parser.add_argument(
    "--size", type=int, help="generated items in a domain; for `import`, `gpu`, `processes` and `scale`, events"
)
parser.add_argument(
    "--cache", type=Path, help="a folder that keeps generated shops' models, and RecTools, between runs"
)
options = parser.parse_args()


def cell(value):
    return f"{value:,.{0 if value >= 1000 else 2 if value >= 1 else 4}f}" if isinstance(value, float) else str(value)


import_module("crossrec_training")  # before torch
with TemporaryDirectory(prefix="crossrec-benchmark-") as name:
    options.data, options.scratch = options.data.resolve(), Path(name)
    options.cache = (options.cache or options.scratch).resolve()
    rows, summary = import_module(f"benchmarks.{MODULES[options.name]}").run(options)
# Laid out by hand, since a GPU host may not have rich.
header = list(dict.fromkeys(key for row in rows for key in row))
lines = [header, *([cell(row.get(key, "")) for key in header] for row in rows)]
widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
for line in lines:
    print("  ".join(map(str.ljust, line, widths)).rstrip())
print(json.dumps({"benchmark": options.name, **summary}))
