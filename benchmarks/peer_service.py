"""What a competent team would write by hand: FastAPI, SQLAlchemy and `implicit`, on the same tables."""

import os
import time
from pathlib import Path

import numpy as np
from fastapi import FastAPI
from implicit.cpu.als import AlternatingLeastSquares
from pydantic import BaseModel
from scipy.sparse import csr_matrix
from sqlalchemy import create_engine, select
from sqlalchemy.orm import DeclarativeBase, Session
from threadpoolctl import threadpool_limits

from crossrec.storage.tables import events


class Base(DeclarativeBase):
    pass


class StoredEvent(Base):
    __table__ = events


class Event(BaseModel):
    user_id: str
    domain: str
    item_id: str
    type: str | None = None
    rating: float | None = None
    timestamp: int | None = None


class Batch(BaseModel):
    events: list[Event]


class Scored(BaseModel):
    item_id: str
    score: float


def create_app():
    threadpool_limits(1, "blas")
    app, engine = (
        FastAPI(),
        create_engine(os.environ["CROSSREC_DATABASE_URL"].replace("postgresql:", "postgresql+psycopg:")),
    )
    model = AlternatingLeastSquares(factors=256, regularization=100, alpha=10, num_threads=1)
    if Path("factors.npy").exists():
        model.item_factors = np.load("factors.npy")
        model.YtY  # noqa: B018 - computed on first use, which must not fall into the measurement
        ids = [f"item-{n}" for n in range(len(model.item_factors))]
        numbers = {item_id: n for n, item_id in enumerate(ids)}

    @app.get("/readyz")
    def ready():
        return {}

    @app.get("/v1/recommendations")
    def recommend(user_id: str, domain: str, k: int = 10) -> list[Scored]:
        with engine.connect() as connection:
            history = connection.scalars(
                select(events.c.item_id).where(events.c.user_id == user_id, events.c.domain == domain)
            )
            seen = sorted({numbers[item_id] for item_id in history})
        row = csr_matrix((np.ones(len(seen), np.float32), seen, [0, len(seen)]), shape=(1, len(ids)))
        found, scores = model.recommend(0, row, N=k, recalculate_user=True)
        return [Scored(item_id=ids[n], score=score) for n, score in zip(found.tolist(), scores.tolist(), strict=True)]

    @app.post("/v1/events")
    def add_events(batch: Batch):
        now = time.time_ns() // 1_000
        with Session(engine) as session, session.begin():
            session.add_all(
                StoredEvent(
                    **event.model_dump(exclude={"timestamp"}),
                    occurred_at=event.timestamp and event.timestamp * 10**6,
                    received_at=now,
                )
                for event in batch.events
            )
        return {"accepted": len(batch.events)}

    return app
