from typing import Any

from fastapi import Request

from crossrec.schemas import PredictionRequest, Predictions
from crossrec_app.predictions.ratings import predict
from crossrec_app.web.backend import backend
from crossrec_app.web.routing import keyed_router

router = keyed_router("predictions")


@router.post("/predictions", response_model=Predictions)
async def predict_ratings(request: Request, body: PredictionRequest) -> dict[str, Any]:
    """A rating for each item, in the order asked. Unknown users and items get an average."""
    return await backend(request).score_user(predict, body.user_id, body.history, body)
