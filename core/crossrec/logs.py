"""Logs are JSON lines on stderr."""

import json
import logging
from datetime import UTC, datetime


def timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {"time": timestamp(), "level": record.levelname.lower(), "logger": record.name}
        entry |= {name: getattr(record, name) for name in ("request_id", "job_id") if hasattr(record, name)}
        entry["message"] = record.getMessage()
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return json.dumps(entry)


def log_as_json() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    for name in ("crossrec", "crossrec_app", "crossrec_training", "uvicorn.error"):
        logging.getLogger(name).setLevel(logging.INFO)
