"""The ranking models that a run tunes, in the order of their search. docs/architecture.md shows how to add one."""

from typing import Any

from crossrec_training.models.als import ALS, BROAD_ALS
from crossrec_training.models.base import ModelSpec
from crossrec_training.models.baskets import BASKET_EASE, BASKETS
from crossrec_training.models.ease import EASE
from crossrec_training.models.etl.spec import ETL
from crossrec_training.models.neighbors import NEIGHBORS
from crossrec_training.models.popularity import POPULARITY
from crossrec_training.models.repeats import REPEATS
from crossrec_training.models.sequence.fit import SEQUENCE
from crossrec_training.models.transitions import TRANSITIONS
from crossrec_training.models.trends import TRENDS
from crossrec_training.models.words import WORDS

MODELS: dict[str, ModelSpec[Any]] = {
    "sequence": SEQUENCE,
    "als": ALS,
    "broad_als": BROAD_ALS,
    "etl": ETL,
    "ease": EASE,
    "basket_ease": BASKET_EASE,
    "neighbors": NEIGHBORS,
    "transitions": TRANSITIONS,
    "baskets": BASKETS,
    "words": WORDS,
    "popularity": POPULARITY,
    "trends": TRENDS,
    "repeats": REPEATS,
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
