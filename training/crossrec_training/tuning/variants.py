"""Reads a choice of model such as `cdae,width=64`: named variants and single settings, applied in order."""

from dataclasses import fields
from typing import Any

from pydantic import TypeAdapter, ValidationError

from crossrec.errors import InvalidInputError
from crossrec_training.models.etl.settings import ETL_VARIANTS, EtlSettings
from crossrec_training.models.isgd.settings import ISGD_VARIANTS, IsgdSettings

_MODELS = {"etl": (EtlSettings, ETL_VARIANTS), "isgd": (IsgdSettings, ISGD_VARIANTS)}
_ANY, _POSITIVE = (0, 1e6), (1e-9, 1e6)
_RANGES = {
    "width": (2, 2_048),
    "audience_width": (0, 2_048),
    "dropout": (0, 0.99),
    **dict.fromkeys(("epochs", "stop_after", "batch_size", "prior_rounds"), (1, 1e6)),
    **dict.fromkeys(("pooling", "input_damping", "user_damping", "item_damping"), (-1, 1)),
    **dict.fromkeys(("user_penalty_growth", "item_penalty_growth", "kept_weight"), (0, 1)),
}


def read_variants(etl: str | None, isgd: str | None) -> dict[str, dict[str, Any]]:
    """As `Options.pinned` holds them."""
    return {model: _read(model, text) for model, text in (("etl", etl), ("isgd", isgd)) if text}


def _read(model: str, text: str) -> dict[str, Any]:
    settings, variants = _MODELS[model]
    kinds = {field.name: field.type for field in fields(settings)}
    pinned: dict[str, Any] = {}
    for part in text.lower().split(","):
        name, equals, value = (each.strip() for each in part.partition("="))
        if not equals and name in variants:
            pinned |= variants[name]
        elif equals and name in kinds:
            pinned[name] = _value(name, kinds[name], value, f"--{model}")
        else:
            raise InvalidInputError(
                f"{part.strip()!r} is neither a variant ({', '.join(variants)}) "
                f"nor NAME=VALUE for a setting ({', '.join(kinds)})",
                field=f"--{model}",
            )
    return pinned


def _value(name: str, kind: Any, text: str, option: str) -> Any:
    try:
        value = TypeAdapter(kind).validate_python(text)
    except ValidationError as error:
        raise InvalidInputError(f"{name}={text}: {error.errors()[0]['msg']}", field=option) from None
    low, high = _RANGES.get(name, _POSITIVE if option == "--isgd" and name.endswith("penalty") else _ANY)
    if type(value) in (int, float) and not low <= value <= high:
        raise InvalidInputError(f"{name} must be from {low:g} to {high:g}", field=option)
    return value
