from dataclasses import replace

import numpy as np

from crossrec_training.assessment import report_on


def test_a_model_with_scales_but_no_rating_model_is_scored_on_ranking_alone(dataset, checkpoint):
    tested = np.arange(len(dataset.arrivals)) % 10 == 0
    report = report_on(replace(checkpoint.model, ratings=None), dataset, tested)
    assert ([entry["domain"] for entry in report["ranking"]], report["ratings"]) == (["books", "films"], [])
