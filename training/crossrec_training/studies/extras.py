"""Libraries that only the studies need."""

from importlib import import_module
from typing import Any

from crossrec.errors import CrossrecError


def require(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise CrossrecError(f"this needs {module.partition('.')[0]}: pip install '.[{extra}]'") from None
