"""The time of a whole `crossrec train` at default settings, against an expert's grid search with `implicit`."""

from benchmarks import public_data
from benchmarks.accuracy.likes import fit_als_grid
from benchmarks.load import timed_command
from tests.support.processes import Installation


def run(options):
    data, shop = public_data.load(options, "sport-phone"), Installation(options.scratch / "home")
    shop.run("import", "events", data.file)
    rows = [{"run": name, **timed_command(shop, "train")} for name in ("crossrec train", "the same again, an update")]
    rows.append({"run": "six fits of implicit's ALS", "s": sum(seconds for _, seconds in fit_als_grid(data.dataset))})
    return rows, {"ratio": rows[2]["s"] / rows[0]["s"]}
