"""What a competent team would write by hand: FastAPI, SQLAlchemy, `implicit` and faiss, on the same tables."""

import os
import time
from pathlib import Path

import faiss
import numpy as np
from fastapi import FastAPI
from pydantic import BaseModel
from scipy.sparse import csr_matrix
from sqlalchemy import create_engine, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import DeclarativeBase, Session
from threadpoolctl import threadpool_limits

from benchmarks.peer_index import blank_als, search_unseen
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


def as_rows(batch):
    now = time.time_ns() // 1_000
    return [
        event.model_dump(exclude={"timestamp"})
        | {"occurred_at": event.timestamp and event.timestamp * 10**6, "received_at": now}
        for event in batch.events
    ]


def create_app():
    threadpool_limits(1, "blas")
    app, engine = (
        FastAPI(),
        create_engine(os.environ["CROSSREC_DATABASE_URL"].replace("postgresql:", "postgresql+psycopg:")),
    )
    model = blank_als(num_threads=1)
    if Path("factors.npy").exists():
        model.item_factors = np.load("factors.npy")
        model.YtY  # noqa: B018 - computed on first use, which must not fall into the measurement
        ids = [f"item-{n}" for n in range(len(model.item_factors))]
        numbers = {item_id: n for n, item_id in enumerate(ids)}

    index = faiss.read_index(os.environ["PEER_INDEX"]) if "PEER_INDEX" in os.environ else None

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
        if index is None:
            found, scores = model.recommend(0, row, N=k, recalculate_user=True)
        else:
            faiss.omp_set_num_threads(1)
            found, scores = search_unseen(index, model.recalculate_user(0, row), seen, k)
        return [Scored(item_id=ids[n], score=score) for n, score in zip(found.tolist(), scores.tolist(), strict=True)]

    @app.post("/orm/events")
    def add_with_the_orm(batch: Batch):
        with Session(engine) as session, session.begin():
            session.add_all(StoredEvent(**row) for row in as_rows(batch))
        return {"accepted": len(batch.events)}

    @app.post("/core/events")
    def add_in_bulk(batch: Batch):
        with engine.begin() as connection:
            stored = connection.execute(insert(events).on_conflict_do_nothing().returning(events.c.seq), as_rows(batch))
            return {"accepted": len(stored.all())}

    @app.post("/executemany/events")
    def add_in_a_pipeline(batch: Batch):
        with engine.begin() as connection:
            connection.execute(insert(events).on_conflict_do_nothing(), as_rows(batch))
        return {"accepted": len(batch.events)}

    return app
