"""The ranking models that a checkpoint can hold. A tag and a model's field names are part of the stored format."""

from crossrec.models.als import Als
from crossrec.models.base import RankingModel
from crossrec.models.etl import Etl
from crossrec.models.neighbors import Neighbors
from crossrec.models.popularity import Popularity
from crossrec.models.repeats import Repeats
from crossrec.models.sequence import Sequence
from crossrec.models.transitions import Transitions
from crossrec.models.trends import LiveTrends
from crossrec.models.words import Words

MODELS_BY_TAG: dict[str, type[RankingModel]] = {
    "als": Als,
    "etl": Etl,
    "neighbors": Neighbors,
    "popularity": Popularity,
    "repeats": Repeats,
    "sequence": Sequence,
    "transitions": Transitions,
    "trends": LiveTrends,
    "words": Words,
}
