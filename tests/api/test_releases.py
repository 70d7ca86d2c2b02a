import json
from pathlib import Path

import pytest

from crossrec.checkpoint.format import write_checkpoint
from crossrec_training.tuning.variants import read_variants
from tests.support.api import cli, running_api
from tests.support.shops import as_version, checkerboard, train_on, write_events


@pytest.fixture
def versions(api, checkpoint, tmp_path):
    """Four registered versions, oldest first, none of them live."""
    names = [f"v{n}" for n in range(4)]
    for n, name in enumerate(names):
        write_checkpoint(as_version(checkpoint, name, created_at=n), tmp_path / name)
        api.service.releases.add(tmp_path / name)
    return names


def activate(api, *names):
    return [api.ok("POST", f"/v1/admin/models/{name}/activate") for name in names][-1]


def cut_short(api, name):
    path = api.service.releases.store.root / name / "3.npy"
    content = path.read_bytes()
    path.unlink()
    path.write_bytes(content[:-8])


def test_rollbacks_walk_back_through_what_was_live_and_hold_releases(api, versions):
    activate(api, "v0", "v2", "v1")
    for expected in ("v2", "v0"):
        assert api.ok("POST", "/v1/admin/models/rollback")["held"]
        assert api.recommend("films")["model_version"] == expected
    api.refused(409, "POST", "/v1/admin/models/rollback")
    listed = activate(api, "v3")
    assert ([model["status"] for model in listed["models"]], listed["held"]) == (["live", *["inactive"] * 3], False)


def test_a_truncated_checkpoint_is_refused_and_the_live_version_serves_on(api, versions):
    activate(api, "v0")
    cut_short(api, "v1")
    assert "3.npy is damaged" in api.refused(409, "POST", "/v1/admin/models/v1/activate")
    api.refused(404, "POST", "/v1/admin/models/v9/activate")
    assert api.recommend("films")["model_version"] == "v0"


def test_a_process_that_cannot_load_the_live_version_serves_the_one_before_and_says_so(api, versions, settings):
    activate(api, "v0", "v1")
    cut_short(api, "v1")
    with running_api(settings) as late:
        assert (late.recommend("films")["model_version"], late.ok("GET", "/readyz")["status"]) == ("v0", "degraded")
        assert "version v1 cannot be loaded" in late.ok("GET", "/v1/admin/models")["load_error"]
    cut_short(api, "v0")
    with running_api(settings) as later:
        later.refused(503, "GET", "/readyz")


def test_pruning_spares_the_live_version_and_the_one_before(api, versions):
    activate(api, "v1", "v0")
    assert api.service.releases.prune(keep=1) == ["v2"]
    assert sorted(folder.name for folder in api.service.releases.store.root.iterdir()) == ["v0", "v1", "v3"]


def test_a_version_carries_its_report(api, versions):
    entry = api.ok("GET", "/v1/admin/models/v0")["report"]["ranking"][0]
    assert entry["model"]["ndcg"]["low"] > entry["popularity"]["ndcg"]["high"]


def test_asking_again_returns_the_queued_job_until_it_is_cancelled(api):
    job_id = api.ok("POST", "/v1/admin/retrain")["job_id"]
    assert api.ok("POST", "/v1/admin/retrain") == {"job_id": job_id}
    assert api.ok("POST", f"/v1/admin/jobs/{job_id}/cancel")["status"] == "cancelled"
    assert api.ok("POST", "/v1/admin/retrain") != {"job_id": job_id}
    assert [job["status"] for job in api.ok("GET", "/v1/admin/jobs")["jobs"]] == ["queued", "cancelled"]
    api.refused(404, "GET", "/v1/admin/jobs/nope")


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_adding_a_version_says_what_the_gate_would_say(settings, dataset, checkpoint_folder, retrained):
    cli(settings, "import", "events", write_events(Path("events.jsonl"), checkerboard()))
    cli(settings, "models", "add", checkpoint_folder)
    crippled = {"ranker": "etl", "pinned": read_variants("width=2,epochs=1,learning_rate=0", None)}
    for name, trained in (("good", retrained), ("bad", train_on(dataset, **crippled))):
        write_checkpoint(trained.checkpoint, Path(name))
    assert "would let this version through" in cli(settings, "models", "add", "good", "--activate")[0]
    said, warning = cli(settings, "models", "add", "bad", "--activate", "--json")
    assert (json.loads(said)["live"], "do worse" in json.loads(said)["refusal"], "would refuse" in warning) == (
        True,
    ) * 3


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_new_version_is_refused_while_the_live_one_cannot_be_read(api, versions):
    activate(api, "v0")
    cut_short(api, "v0")
    api.send(*checkerboard(6))
    with pytest.raises(SystemExit, match="cannot be compared with the live version v0"):
        cli(api.settings, "train", "--budget", 0)
