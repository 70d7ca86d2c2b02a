"""Prints a model version's report."""

from typing import Any

from crossrec_app.cli.terminal import print_table, say

_GROUPS = {"warm": "with history here", "cold": "only elsewhere", "empty": "with no history"}
_HELP = {"better": "yes", "level": "not measurably", "worse": "no", None: ""}


def print_report(report: dict[str, Any]) -> None:
    items = ", ".join(f"{count:,} in {domain}" for domain, count in report["items"].items())
    say(
        f"Trained in {report['seconds']:.0f} s on {report['events']:,} events of {report['users']:,} users. "
        f"Items: {items}."
    )
    print_figures(report)
    if not report["ranking"] and not report["ratings"]:
        say("There is too little data to hold any out, so there are no figures.")
    print()
    for note in report["notes"]:
        say(note)


def print_figures(report: dict[str, Any]) -> None:
    if report["ranking"]:
        print("\nRanking of held-out likes in the whole catalog, in percent, with 95% intervals:")
        header = ("HR@10", "MRR@10", "coverage", "NDCG@10", "popularity", "single domain")
        _print_entries(header, report["ranking"], [_ranking_cells(entry) for entry in report["ranking"]])
    if report["ratings"]:
        print("\nError on held-out ratings, with 95% intervals:")
        _print_entries(
            ("MAE", "RMSE", "item average", "single domain"),
            report["ratings"],
            [_rating_cells(entry) for entry in report["ratings"]],
        )


def _print_entries(header: tuple[str, ...], entries: list[dict[str, Any]], cells: list[list[str]]) -> None:
    rows = [
        (entry["domain"], _GROUPS[entry["group"]], f"{entry['cases']:,}", *row, _HELP[entry["versus_single_domain"]])
        for entry, row in zip(entries, cells, strict=True)
    ]
    # The last two columns are about single-domain models, which not every report has.
    columns = slice(None if any("single_domain" in entry for entry in entries) else -2)
    print_table(
        ("domain", "users", "cases", *header, "do other domains help?")[columns], (row[columns] for row in rows)
    )


def _ranking_cells(entry: dict[str, Any]) -> list[str]:
    model = entry["model"]
    shares = (model["hr"]["value"], model["mrr"]["value"], model["coverage"])
    others = (
        f"{100 * entry[name]['ndcg']['value']:.2f}" if name in entry else "" for name in ("popularity", "single_domain")
    )
    return [*(f"{100 * share:.2f}" for share in shares), _interval(model["ndcg"], 100, 2), *others]


def _rating_cells(entry: dict[str, Any]) -> list[str]:
    others = (
        f"{entry[name]['rmse']['value']:.3f}" if name in entry else "" for name in ("item_average", "single_domain")
    )
    return [f"{entry['model']['mae']['value']:.3f}", _interval(entry["model"]["rmse"], 1, 3), *others]


def _interval(figure: dict[str, Any], factor: float, digits: int) -> str:
    margin = "" if figure["high"] is None else f" ± {factor * (figure['high'] - figure['value']):.{digits}f}"
    return f"{factor * figure['value']:.{digits}f}{margin}"
