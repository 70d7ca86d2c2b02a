"""The ranking models that a run tunes, in the order of their search. docs/architecture.md shows how to add one."""

from typing import Any

from crossrec_training.models.als import ALS, BROAD_ALS
from crossrec_training.models.base import ModelSpec
from crossrec_training.models.etl.spec import ETL
from crossrec_training.models.neighbors import NEIGHBORS
from crossrec_training.models.popularity import POPULARITY

MODELS: dict[str, ModelSpec[Any]] = {
    "als": ALS,
    "broad_als": BROAD_ALS,
    "etl": ETL,
    "neighbors": NEIGHBORS,
    "popularity": POPULARITY,
}


def single_domain_name(name: str, domain: str) -> str:
    """What a model is called when it is fitted on one domain alone."""
    return f"{name}@{domain}"


def split_name(name: str) -> tuple[str, str]:
    """The name in the registry, and the one domain that the model is fitted on, or "" for all."""
    registered, _, domain = name.partition("@")
    return registered, domain


def spec_of(name: str) -> ModelSpec[Any]:
    return MODELS[split_name(name)[0]]
