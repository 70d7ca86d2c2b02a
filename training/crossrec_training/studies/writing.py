"""Writes a study's findings as Markdown, JSON and plots."""

import json
import re
from pathlib import Path

from crossrec.errors import CrossrecError
from crossrec_training.options import Options
from crossrec_training.studies.plots import draw
from crossrec_training.studies.results import Findings


def write_findings(findings: Findings, options: Options, stem: Path) -> tuple[list[Path], str | None]:
    """Returns the files, and why there are no plots among them."""
    written = [stem.with_suffix(".md"), stem.with_suffix(".json")]
    written[0].write_text(_markdown(findings), encoding="utf-8")
    written[1].write_text(json.dumps(findings.as_json(options), indent=1), encoding="utf-8")
    try:
        for table in (table for table in findings.tables if table.plots):
            draw(table, path := stem.with_name(f"{stem.name}-{table.name}.png"))
            written.append(path)
    except CrossrecError as error:
        return written, f"no plots were drawn, since {error}"
    return written, None


def _markdown(findings: Findings) -> str:
    blocks = [_plain(note) for note in findings.notes]
    for table in (table for table in findings.tables if table.printed):
        lines = [list(table.rows[0]), ["---"] * len(table.rows[0]), *table.cells()]
        blocks += [table.caption, "\n".join(f"| {' | '.join(map(_plain, line))} |" for line in lines)]
    return "\n\n".join(blocks) + "\n"


def _plain(text: str) -> str:
    """A domain's name stays text."""
    return re.sub(r"[\\`*<>\[\]|&]", r"\\\g<0>", " ".join(text.split()))
