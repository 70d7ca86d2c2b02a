import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crossrec.checkpoint.format import read_checkpoint, write_checkpoint
from crossrec.errors import InvalidInputError, TrainingError
from crossrec.models.blend import UserGroup
from crossrec_training.tuning.variants import read_variants
from tests.support.shops import ITEMS_PER_TASTE, checkerboard, dataset_of, train_on


def test_later_parts_override_earlier_ones():
    assert read_variants("CDAE, width = 64,joint=true", "gd,rate=5") == {
        "etl": {"cross_weight": 0, "orthogonality_weight": 0, "prior_weight": 0, "joint": True, "width": 64},
        "isgd": {"solver": "gd", "rate": 5, "epochs": 200},
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("vae", "neither a variant"),
        ("prior=cauchy", "'gaussian'"),
        ("dropout=1", "from 0 to 0.99"),
        ("width=0", "from 2"),
        ("balance=nan", "from 0"),
    ],
)
def test_a_bad_variant_is_refused_with_its_cause(text, cause):
    with pytest.raises(InvalidInputError, match=cause):
        read_variants(text, None)


@given(
    st.lists(st.sampled_from(["width", "gd", "=", ",", "-1", "8", "inf", "model", "svd", " "]), min_size=1).map("".join)
)
def test_any_text_gives_usable_settings_or_a_clear_error(text):
    try:
        pinned = read_variants(None, text)["isgd"]
    except InvalidInputError as error:
        pinned = {"field": error.field}
    assert pinned.get("field", "--isgd") == "--isgd"
    assert 2 <= pinned.get("width", 2) <= 2_048


@pytest.mark.parametrize(
    ("etl", "isgd"),
    [
        ("etl-jrl,transform=nonlinear_equivalent", "svd"),
        ("transform=linear,prior=uniform,loss=ratings", "svd++,center=median"),
        ("aae++,loss=cross_entropy", "rmgm"),
        ("cdae", "rmgm,gd"),
    ],
)
def test_a_variant_is_exported_and_served(dataset, tmp_path, etl, isgd):
    pinned = read_variants(f"{etl},width=16", f"{isgd},width=8")
    write_checkpoint(train_on(dataset, ranker="etl", pinned=pinned).checkpoint, tmp_path / "model")
    checkpoint = read_checkpoint(tmp_path / "model")
    for model, settings in pinned.items():
        assert checkpoint.provenance.settings[model].items() >= settings.items()
    blend, red = checkpoint.model.rankers["books"].blend, dataset.histories.of_users(np.array([0]))
    scores = blend.scores(blend.queries(blend.prepare(red)), np.arange(blend.size)[None])
    ratings = checkpoint.model.ratings.predict(red.interactions, np.array([0, blend.size]), np.arange(blend.size))
    for each in (scores, ratings):  # the tastes are in order of name: blue, green, red
        assert each.reshape(3, ITEMS_PER_TASTE).mean(axis=1).argmax() == 2
    assert blend.personal[UserGroup.COLD] == ("cross_weight" not in pinned["etl"])


def test_a_pinned_setting_is_not_searched(dataset):
    pinned = read_variants("width=8,epochs=2", "penalty=2,epochs=2,width=4")
    assert (
        train_on(dataset, ranker="etl", budget=2, pinned=pinned).checkpoint.provenance.settings["isgd"]["penalty"] == 2
    )


def test_the_rating_loss_needs_ratings(tmp_path):
    with pytest.raises(TrainingError, match="needs ratings"):
        train_on(dataset_of(checkerboard(30, ratings=False), tmp_path), pinned=read_variants("loss=ratings", None))
