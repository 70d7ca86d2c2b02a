"""Predicts how a user would rate some items, and says what each prediction rests on."""

import math
from typing import Any

import numpy as np

from crossrec.data.histories import Histories
from crossrec.models.isgd import evidence
from crossrec.models.model import Model
from crossrec.schemas import Basis, PredictionRequest
from crossrec.storage.statistics import average_rating
from crossrec_app.service import Service
from crossrec_app.state.live import Live


def predict(service: Service, live: Live, history: Histories, request: PredictionRequest) -> dict[str, Any]:
    domains, ids = [item.domain for item in request.items], [item.item_id for item in request.items]
    scales = {
        domain: service.require_domain(domain, f"items.{domains.index(domain)}.domain")
        for domain in dict.fromkeys(domains)
    }
    ratings = live.engine.predict(history, np.array([0, len(ids)]), live.engine.catalog.find(domains, ids))
    modelled = {n: rating for n, rating in enumerate(ratings.tolist()) if not math.isnan(rating)}
    bases = _bases(live.engine.model, history)
    averages = {
        domain: _average(service, live, domain) for domain in {d for n, d in enumerate(domains) if n not in modelled}
    }
    predictions = []
    for n, (domain, item_id) in enumerate(zip(domains, ids, strict=True)):
        rating, basis = (modelled[n], bases[domain]) if n in modelled else (averages[domain], "domain_average")
        if rating is not None and (scale := scales[domain]):
            rating = min(max(rating, scale.low), scale.high)
        predictions.append({"domain": domain, "item_id": item_id, "rating": rating, "basis": basis})
    return {"model_version": live.version, "predictions": predictions}


def _bases(model: Model, history: Histories) -> dict[str, Basis]:
    """What a prediction by the model rests on, in each domain."""
    if model.ratings is None:
        return {}
    own = set(model.items.domain_of(evidence(history.interactions).items).tolist()) - {len(model.items.domains)}
    crosses = model.ratings.transfer > 0
    return {
        domain: "personalized" if number in own else "cross_domain" if own and crosses[number] else "item_average"
        for number, domain in enumerate(model.items.domains)
    }


def _average(service: Service, live: Live, domain: str) -> float | None:
    model = live.engine.model
    number = model.items.domain_numbers.get(domain)
    if model.ratings and number is not None and not np.isnan(mean := model.ratings.means[number]):
        return float(mean)
    if (scale := service.require_domain(domain)) is None:
        return None
    with service.database.read() as connection:
        average = average_rating(connection, domain)
    return scale.middle if average is None else average
