"""python -m benchmarks NAME"""

import argparse
import json
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from crossrec_app.cli.terminal import print_table

MODULES = {name: name for name in ("training", "etl", "isgd", "serving", "export", "routes", "ingest")} | {
    "import": "file_import"
}

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("name", choices=MODULES)
parser.add_argument(
    "data", nargs="?", type=Path, default=Path("../shared/data"), help="the folder of the public data sets"
)
parser.add_argument("--set", help="another data set in that folder, for `training`, `etl` and `isgd`")
parser.add_argument("--size", type=int, help="generated items in a domain; or for `import`, rows")
parser.add_argument("--epochs", type=int, help="for `etl`: cut the paper's recipe short of its 300")
parser.add_argument("--cache", type=Path, help="a folder that keeps models of generated shops between runs")
options = parser.parse_args()

import_module("crossrec_training")  # before torch
with TemporaryDirectory(prefix="crossrec-benchmark-") as name:
    options.data, options.scratch = options.data.resolve(), Path(name)
    options.cache = (options.cache or options.scratch).resolve()
    rows, summary = import_module(f"benchmarks.{MODULES[options.name]}").run(options)
header = list(dict.fromkeys(key for row in rows for key in row))
cells = (
    [
        f"{v:,.{0 if v >= 1000 else 2 if v >= 1 else 4}f}" if isinstance(v := row.get(key), float) else v
        for key in header
    ]
    for row in rows
)
print_table(header, cells)
print(json.dumps({"benchmark": options.name, **summary}))
