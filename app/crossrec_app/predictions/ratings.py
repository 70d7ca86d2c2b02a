"""Predicts how a user would rate some items, and says what each prediction rests on."""

from typing import Any

import numpy as np

from crossrec.schemas import Basis, PredictionRequest
from crossrec.scoring.ids import UNKNOWN
from crossrec.scoring.ratings import evidence
from crossrec.storage.statistics import average_rating
from crossrec_app.service import Live, Service
from crossrec_app.users.coding import User


def predict(service: Service, live: Live, user: User, request: PredictionRequest) -> dict[str, Any]:
    index, model = live.model.items, live.model.ratings
    domains, ids = [item.domain for item in request.items], [item.item_id for item in request.items]
    scales = {
        domain: service.scale(domain, f"items.{domains.index(domain)}.domain") for domain in dict.fromkeys(domains)
    }
    history = evidence(user.history)
    items = index.find(domains, ids)
    modelled: dict[int, float] = {}
    bases: dict[str, Basis] = {}
    if model:
        places = (items != UNKNOWN).nonzero()[0]
        ratings = model.predict(history, np.array([0, len(places)]), items[places])
        modelled = {n: rating for n, rating in zip(places.tolist(), ratings.tolist(), strict=True) if rating == rating}
        own = set(index.domain_of(history.items).tolist())
        for number, domain in enumerate(index.domains):
            crosses = own and model.transfer[number] > 0
            bases[domain] = "personalized" if number in own else "cross_domain" if crosses else "item_average"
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


def _average(service: Service, live: Live, domain: str) -> float | None:
    number = live.model.items.domain_numbers.get(domain)
    if live.model.ratings and number is not None and not np.isnan(mean := live.model.ratings.means[number]):
        return float(mean)
    if (scale := service.scales.get(domain)) is None:
        return None
    average = service.summary(f"average/{domain}", lambda connection: average_rating(connection, domain))
    return scale.middle if average is None else average
