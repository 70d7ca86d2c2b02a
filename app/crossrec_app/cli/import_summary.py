"""Tells the user what an import found."""

from pathlib import Path

from crossrec.files.importing.summary import LINE_KINDS, ImportSummary
from crossrec_app.cli.terminal import print_table, say, warn

_COUNTS = ("users", "items", "unavailable", *LINE_KINDS)


def print_summary(summary: ImportSummary, bad_rows_file: Path | None) -> None:
    for name, columns in summary.columns.items():
        say(f"{name}: " + ", ".join(f"{field} from '{column}'" for field, column in columns.items()))
        if unread := summary.unread_columns[name]:
            say("Not read: " + ", ".join(f"'{column}'" for column in unread))
    if sample := summary.sample:
        header = list(dict.fromkeys(field for row in sample for field, value in row.items() if value is not None))
        print_table(header, ([row.get(field) for field in header] for row in sample))
    for domain, entry in summary.domains.items():
        facts = [f"{entry[name]:,} {name.replace('_', ' ')}" for name in _COUNTS if entry.get(name)]
        facts += [f"rating scale {entry['scale']}"] if entry.get("scale") else []
        facts += [f"{count:,} users shared with {other}" for other, count in entry.get("shared_users", {}).items()]
        say(f"{domain}: {', '.join(facts)}")
    if summary.without_item:
        say(f"{summary.without_item:,} events are not about an item, and were left out.")
    if summary.bad_rows and bad_rows_file:
        say(f"{summary.bad_rows:,} bad rows are listed in {bad_rows_file}.")
    if summary.import_id is None:
        ending = "Nothing was stored." if summary.sample is None else "This was a dry run, and nothing was stored."
        say(f"{summary.rows:,} rows were read. {ending}")
        return
    counts = [f"{summary.stored:,} stored"]
    counts += [f"{summary.duplicates:,} duplicates"] if summary.duplicates is not None else []
    counts += [f"{summary.erased:,} of erased users left out"] if summary.erased else []
    say(f"Import {summary.import_id}: {', '.join(counts)}. `crossrec import undo {summary.import_id}` takes it back.")


def print_warnings(summary: ImportSummary) -> None:
    if not summary.rows:
        warn("there are no rows below the header")
    if unknown := summary.unknown_types:
        listed = ", ".join(f"{name} ({count:,})" for name, count in unknown.items())
        warn(f"these event types have no weight until `event_types` in crossrec.toml gives them one: {listed}")
    if differing := summary.differing_rows:
        listed = ", ".join(f"{name} ({count:,})" for name, count in differing.items())
        warn(
            f"some items have several rows that differ, in {listed}. Each has its most frequent value, "
            "or else its first, and is available if any of its rows is"
        )
    for domain, entry in summary.domains.items():
        if entry.get("shared_users") and not any(entry["shared_users"].values()):
            warn(
                f"{domain} shares no user with another domain, so none can help it; "
                "are the user ids the same everywhere?"
            )
