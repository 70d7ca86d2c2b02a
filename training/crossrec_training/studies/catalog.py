"""The studies by name. Listing them loads none."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from crossrec_training.studies.results import Findings, Setup

# Each is a function of its own name, in the module given here.
STUDIES = {
    "ablations": ("comparisons", "ETL beside ETL-JRL, AAE++, AAE, CDAE, ALS and popularity (ETL's tables 3 to 5)"),
    "transforms": ("comparisons", "The five transformations (table 7, figure 12)"),
    "priors": ("comparisons", "The four priors (table 8)"),
    "dimensions": ("comparisons", "Widths from 50 to 300 (figures 4 to 6)"),
    "sparsity": ("comparisons", "A fifth to all of the training rows (figures 7 to 9)"),
    "sensitivity": ("comparisons", "The weights λ and η (figure 13)"),
    "latents": ("latents", "The paired-user classifier's AUC, and the MMD between domains (section 4.4)"),
    "solvers": ("solvers", "GD against ISGD for SVD, SVD++ and RMGM, over K, λ and rates (ISGD-MF's section 5)"),
    "convex": ("convex", "Algorithm 1, on the densest corner of the rating matrix"),
}
_PROTOCOLS = {"leave_one_out": "comparisons", "ten_fold": "ten_fold"}


def run_study(name: str, setup: "Setup") -> "Findings":
    """A protocol on its own counts as a study here."""
    from threadpoolctl import threadpool_limits

    module = import_module(f"{__package__}.{_PROTOCOLS.get(name) or STUDIES[name][0]}")
    with threadpool_limits(1, "blas"):
        findings: Findings = getattr(module, name)(setup)
    return findings
