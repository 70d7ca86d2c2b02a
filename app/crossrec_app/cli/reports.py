"""Prints a model version's report."""

from collections.abc import Sequence

from crossrec.reports import Entry, Interval, RankingEntry, RankingFigures, RatingEntry, Report
from crossrec_app.cli.terminal import print_table, say

Cells = dict[str, str]  # by column

_GROUPS = {
    "warm": "with history here",
    "cold": "only elsewhere",
    "empty": "with no history",
    "single": "of one item",
    "basket": "with a cart",
}
_HELP = {"better": "yes", "level": "not measurably", "worse": "no", None: ""}


def print_report(report: Report) -> None:
    items = ", ".join(f"{count:,} in {domain}" for domain, count in report.items.items())
    say(f"Trained in {report.seconds:.0f} s on {report.events:,} events of {report.users:,} users. Items: {items}.")
    for domain, held_out in report.held_out.items():
        if held_out.tuned_from and held_out.reported_from:
            first, second = held_out.tuned_from[:10], held_out.reported_from[:10]
            say(f"{domain}: tuned on the events from {first}, and tested on those from {second}.")
    print_figures(report)
    for domain, gains in report.model_gains.items():
        losses = ", ".join(
            f"{name} {100 * gain:.2f}" for name, gain in sorted(gains.items(), key=lambda each: -each[1])
        )
        say(f"NDCG@10 in {domain} falls by this much without each part: {losses}.")
    if not report.ranking and not report.ratings:
        say("There is too little data to hold any out, so there are no figures.")
    print()
    for note in report.notes:
        say(note)


def print_figures(report: Report) -> None:
    for title, entries in (
        ("Ranking of held-out likes in the whole catalog, in percent, with 95% intervals", report.ranking),
        ("The same for the items that are similar to a user's last like", report.similar_items),
        ("The same for what is bought together with some lines of an order", report.bought_together),
    ):
        _print_entries(title, entries, list(map(_ranking_cells, entries)))
    _print_entries(
        "Error on held-out ratings, with 95% intervals", report.ratings, list(map(_rating_cells, report.ratings))
    )


def _print_entries(title: str, entries: Sequence[Entry], cells: list[Cells]) -> None:
    """A column that would be empty is left out."""
    rows = [
        {"domain": entry.domain, "users": _GROUPS[entry.group], "cases": f"{entry.cases:,}", **own}
        | {"do other domains help?": _HELP[entry.versus_single_domain]}
        for entry, own in zip(entries, cells, strict=True)
    ]
    if rows:
        print(f"\n{title}:")
        header = [name for name in rows[0] if any(row[name] for row in rows)]
        print_table(header, ([row[name] for name in header] for row in rows))


def _ranking_cells(entry: RankingEntry) -> Cells:
    def percent(share: float | None) -> str:
        return "" if share is None else f"{100 * share:.2f}"

    def ndcg(figures: RankingFigures | None) -> str:
        return percent(figures.ndcg.value if figures else None)

    return {
        "HR@10": percent(entry.model.hr.value),
        "MRR@10": percent(entry.model.mrr.value),
        "coverage": percent(entry.model.coverage),
        "top item in": percent(entry.model.top_item_share),
        "NDCG@10": _interval(entry.model.ndcg, 100, 2),
        "popularity": ndcg(entry.popularity),
        "live bestsellers": ndcg(entry.live_bestsellers),
        "single domain": ndcg(entry.single_domain),
    }


def _rating_cells(entry: RatingEntry) -> Cells:
    return {
        "MAE": f"{entry.model.mae.value:.3f}",
        "RMSE": _interval(entry.model.rmse, 1, 3),
        "item average": f"{entry.item_average.rmse.value:.3f}",
        "single domain": f"{entry.single_domain.rmse.value:.3f}" if entry.single_domain else "",
    }


def _interval(figure: Interval, factor: float, digits: int) -> str:
    margin = "" if figure.high is None else f" ± {factor * (figure.high - figure.value):.{digits}f}"
    return f"{factor * figure.value:.{digits}f}{margin}"
