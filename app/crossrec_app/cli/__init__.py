"""The `crossrec` command. Each command imports what it needs when it runs, which keeps `--help` quick."""

import signal
import sys

from crossrec.errors import CrossrecError
from crossrec_app.cli import deletions, exports, imports, models, placements, results, serving, studies, training
from crossrec_app.cli.terminal import command_group, printable

app = command_group("Recommendations and rating predictions across several catalogs.")
app.command()(serving.demo)
app.add_typer(imports.app, name="import")
app.command()(training.train)
app.command()(serving.serve)
app.command()(training.worker)
app.add_typer(models.app, name="models")
app.add_typer(placements.app, name="placements")
app.command()(results.performance)
app.add_typer(results.app, name="experiments")
app.command()(studies.evaluate)
app.command()(studies.study)
app.add_typer(exports.app, name="export")
app.add_typer(deletions.app, name="delete")
app.command()(serving.migrate)


def main() -> None:
    # Lets temporary files be removed, and a half-done import be taken back.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    try:
        app(prog_name="crossrec")
    except ModuleNotFoundError as error:
        if error.name != "torch":
            raise
        sys.exit("error: this command needs torch, which the API's image lacks; run it in the worker's")
    except (CrossrecError, OSError) as error:
        sys.exit("\n".join(map(printable, f"error: {error}".split("\n"))))
