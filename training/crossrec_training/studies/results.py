"""What a study is given, and what it finds."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

from crossrec.data.dataset import Dataset
from crossrec_training.models.etl.settings import PAPER_RECIPE, EtlSettings
from crossrec_training.options import Options
from crossrec_training.runtime.processes import Processes
from crossrec_training.runtime.progress import Progress

Row = dict[str, Any]
Task = TypeVar("Task")


@dataclass(frozen=True)
class Setup:
    dataset: Dataset
    options: Options
    processes: Processes
    progress: Progress
    domains: Sequence[str] = ()  # by default, all
    seeds: int = 5
    folds: int = 10  # how many of the ten to run
    corner: int = 30  # users and items, for Algorithm 1

    @property
    def etl(self) -> EtlSettings:
        recipe = PAPER_RECIPE if self.options.recipe == "paper" else EtlSettings()
        return replace(recipe, **self.options.pinned.get("etl", {}))

    def each(self, tasks: Sequence[Task], phase: str) -> Iterator[Task]:
        for done, task in enumerate(tasks):
            self.progress.part(done / len(tasks), 1, phase)
            yield task


class Plot(NamedTuple):
    """Columns of a table. Numbers on the x axis give lines, and names give points."""

    x: str
    y: str
    series: str | None = None
    panels: str | None = None
    log_x: bool = False


@dataclass(frozen=True)
class Table:
    name: str
    caption: str
    rows: list[Row]
    plots: Sequence[Plot] = ()
    printed: bool = True  # a long one is only for the JSON and the plots

    def cells(self) -> list[list[str]]:
        def cell(value: object) -> str:
            return "" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)

        return [[cell(value) for value in row.values()] for row in self.rows]


@dataclass(frozen=True)
class Findings:
    tables: list[Table]
    notes: list[str] = field(default_factory=list)

    def as_json(self, options: Options) -> dict[str, Any]:
        tables = {table.name: {"caption": table.caption, "rows": table.rows} for table in self.tables}
        return {"options": asdict(options), "notes": self.notes, "tables": tables}


def means(rows: Sequence[Row], *keys: str) -> list[Row]:
    """One row for each combination of the keys, with the mean of every other column. NaN becomes None."""
    groups: dict[tuple[Any, ...], list[Row]] = {}
    for row in rows:
        groups.setdefault(tuple(row[key] for key in keys), []).append(row)

    def mean(group: list[Row], column: str) -> float | None:
        return value if math.isfinite(value := sum(float(row[column]) for row in group) / len(group)) else None

    return [{key: group[0][key] if key in keys else mean(group, key) for key in group[0]} for group in groups.values()]
