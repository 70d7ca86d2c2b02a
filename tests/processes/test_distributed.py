"""Training in several real processes."""

import json
import os
import signal
import sys

import numpy as np
import pytest

from crossrec import clock
from crossrec.checkpoint.format import read_checkpoint
from crossrec.data.dataset import Shard
from crossrec.data.event_types import DEFAULT_EVENT_TYPES
from crossrec.files.offline import read_dataset
from crossrec.files.snapshot import read_log
from crossrec.models.inputs import ModelInput
from crossrec.settings import Settings
from crossrec.storage.events import add_events
from crossrec.storage.rows import EventRow
from crossrec_app.demo.generator import generate
from crossrec_training.evaluation.held_out_files import report_on
from crossrec_training.tuning.variants import read_variants
from tests.support import storefront
from tests.support.api import cli
from tests.support.drills import spawned_by
from tests.support.postgres import free_port
from tests.support.processes import PROGRAM, Installation, wait_for
from tests.support.shops import checkerboard, event, mean_figures, some_events, train_on, write_events, write_generated
from tests.support.timed_shops import END


def test_shards_read_from_a_file_or_a_database_hold_each_user_once(tmp_path, database):
    events = [*checkerboard(60), event("zoë", "music", "only-hers")]
    path = write_events(tmp_path / "events.jsonl", events)
    database.commit(
        add_events,
        [
            EventRow(e["user_id"], e["domain"], e["item_id"], e.get("type"), e.get("rating"), n)
            for n, e in enumerate(events)
        ],
    )
    whole, shards = read_dataset([path], DEFAULT_EVENT_TYPES), [Shard(number, 3) for number in range(3)]
    of_file = [read_dataset([path], DEFAULT_EVENT_TYPES, (), shard) for shard in shards]
    shares = [read_log(database, DEFAULT_EVENT_TYPES, shard) for shard in shards]
    assert all(10 < len(one.histories) == len(other.histories) for one, other in zip(shares, of_file, strict=True))
    joined = [share.beside([other.outline for other in shares if other is not share]) for share in shares]
    assert {(each.events, len(each.items), len(each.features.texts)) for each in joined} == {
        (len(events), *[len(whole.items)] * 2)
    }
    counts = sum(np.bincount(each.histories.items, minlength=len(whole.items)) for each in joined)
    np.testing.assert_array_equal(counts, np.bincount(whole.histories.items))


@pytest.mark.drill
@pytest.mark.parametrize("ranker", ["blend", "etl"])
def test_two_processes_train_as_well_as_one(tmp_path, ranker):
    """Both are scored on the same users, whom neither has seen."""
    shop, options = generate(12_000, 200, 120_000, domains=2), ("--etl", "width=32", "--isgd", "width=16")
    known, strangers = (
        write_generated(some_events(shop, part), tmp_path / name)
        for part, name in ((shop.users < 4_000, "known.csv"), (shop.users >= 4_000, "strangers.csv"))
    )
    Installation(tmp_path / "home").run(
        "train",
        "--from",
        known,
        "--out",
        tmp_path / "model",
        "--budget",
        0,
        "--device",
        "cpu",
        "--ranker",
        ranker,
        "--processes",
        2,
        *options,
    )
    together = read_checkpoint(tmp_path / "model")
    training, test = (read_dataset([file], DEFAULT_EVENT_TYPES) for file in (known, strangers))
    alone = [
        train_on(training, ranker=ranker, seed=seed, pinned=read_variants(*options[1::2])).checkpoint
        for seed in range(3)
    ]
    tested = np.random.default_rng(0).random(len(test.arrivals)) < 0.25
    two, *ones = (mean_figures(report_on(each.model, test, tested)) for each in (together, *alone))
    one = np.mean(ones, axis=0)  # since on so few users, one seed differs from the next by as much as is allowed here
    assert two == pytest.approx(one, rel=0.02)
    assert (together.provenance.settings["processes"], together.provenance.report.users) == (2, 4_000)
    np.testing.assert_allclose(together.model.likes, alone[0].model.likes, rtol=1e-6)


def test_two_processes_learn_order_and_words_as_well_as_one(tmp_path, gift_checkpoint, gift_log):
    events, items = (
        write_events(tmp_path / f"{each.__name__}.jsonl", each()) for each in (storefront.events, storefront.items)
    )
    options = ("--budget", 0, "--device", "cpu", "--processes", 2, "--etl", "epochs=3,width=8")
    Installation(tmp_path / "home").run(
        "train", "--from", events, "--items", items, "--out", tmp_path / "model", *options
    )

    def sequels_found(model, name):
        """By one model's first signal alone, since a blend or a re-ranker is tuned on the first process's users."""
        front, found = storefront.Front.of(model, gift_log), []
        for item_id in storefront.IDS[::2]:
            history, span = front.history((item_id, 20)), model.items.span(0)
            users = ModelInput(history, history.interactions, span, np.array([END * clock.SECOND]))
            signals = model.rankers["gifts"].blend.models[name].signals_at(users, np.arange(span.stop)[None])
            found.append(storefront.sequel(item_id) in front.gifts.ids(np.argsort(-signals[0, 0])[:10]))
        return np.mean(found)

    together = read_checkpoint(tmp_path / "model").model
    assert "words" in together.rankers["gifts"].blend.models
    for name in ("sequence", "transitions"):
        assert sequels_found(together, name) >= 0.9 * sequels_found(gift_checkpoint.model, name) > 0.2


@pytest.mark.drill
def test_torchrun_starts_the_same_command_and_only_the_leader_stores_a_version(tmp_path):
    """One user alone has a third domain, so one process has nothing there."""
    shop, events = Installation(tmp_path / "home"), [*checkerboard(90), event("u0", "music", "m1", rating=5)]
    shop.run("import", "events", write_events(tmp_path / "events.jsonl", events))
    shop.env["GLOO_SOCKET_IFNAME"] = "lo"
    launch = (
        "-m",
        "torch.distributed.run",
        "--nproc-per-node",
        2,
        "--master-addr",
        "127.0.0.1",
        "--master-port",
        free_port(),
    )
    train = (
        "train",
        "--budget",
        0,
        "--device",
        "cpu",
        "--etl",
        "width=8",
        "--isgd",
        "rmgm,gd,rate=10,epochs=9,width=4,center=median",
    )
    with shop.started(*launch, "--no-python", PROGRAM, *train, program=sys.executable) as process:
        assert process.wait(240) == 0, shop.output
    (version,) = shop.json("models", "list")
    assert (version["status"], version["settings"]["processes"], version["report"]["users"]) == ("live", 2, 90)


def test_a_killed_process_fails_the_run_with_one_line_and_stores_nothing(tmp_path):
    shop = Installation(tmp_path / "home")
    cli(Settings(home=shop.home), "import", "events", write_events(tmp_path / "events.jsonl", checkerboard(60)))
    with shop.started("train", "--device", "cpu", "--processes", 2, "--etl", "epochs=100000") as process:
        wait_for(lambda: "tuning" in shop.output)
        os.kill(*spawned_by(process), signal.SIGKILL)
        assert process.wait(60) == 1
    assert shop.output.splitlines()[-1].startswith("error: a training process was lost")
    assert "Traceback" not in shop.output
    assert json.loads(cli(Settings(home=shop.home), "models", "list", "--json")[0]) == []
