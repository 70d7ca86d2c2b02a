"""What users' codes in two domains have in common, and how far they lie apart (ETL's section 4.4)."""

from itertools import combinations, product

import numpy as np
import torch
from scipy.stats import mannwhitneyu
from torch import Tensor, nn

from crossrec.errors import TrainingError
from crossrec_training.models.etl.fit import EtlTrainer
from crossrec_training.models.etl.settings import ETL_VARIANTS
from crossrec_training.studies.comparisons import variant
from crossrec_training.studies.leave_one_out import HEADLINE, Holdout, fit_etl, score
from crossrec_training.studies.preparation import describe, in_domains, shared_core
from crossrec_training.studies.results import Findings, Plot, Setup, Table, means

_CLASSIFIERS, _STEPS, _HIDDEN = 2, 200, 64  # two for each of five seeds make the paper's ten
_MOST_USERS = 4_000
_BANDWIDTHS = (1, 2, 4, 8, 16)


def latents(setup: Setup) -> Findings:
    core = shared_core(in_domains(setup.dataset, setup.domains))
    names, rows = core.items.domains, []
    if len(names) < 2:
        raise TrainingError("this study compares the codes of two domains, and there is only one")
    codes: list[Tensor] = []

    def keep_codes(trainer: EtlTrainer) -> None:
        codes[:] = [each[:: len(each) // _MOST_USERS + 1] for each in trainer.codes()]

    for seed, model in setup.each(list(product(range(setup.seeds), ETL_VARIANTS)), "fitting"):
        holdout = Holdout.of(core, setup.options.seed + seed)
        figures = score(holdout, fit_etl(holdout, variant(setup, model), setup.processes, keep_codes))
        rows += [
            {
                "domains": f"{names[a]} & {names[b]}",
                "model": model,
                "AUC": np.mean([paired_auc(codes[a], codes[b]) for _ in range(_CLASSIFIERS)]),
                "MMD": mmd(codes[a], codes[b]),
                HEADLINE: (figures[a][HEADLINE] + figures[b][HEADLINE]) / 2,
            }
            for a, b in combinations(range(len(names)), 2)
        ]
    caption = (
        "AUC of a classifier that tells one user's two codes from two users' codes, and the MMD between the domains' "
        f"codes, with the {setup.options.recipe} recipe: the mean of {setup.seeds} seeds."
    )
    plots = [Plot("model", figure, panels="domains") for figure in ("AUC", "MMD")]
    return Findings([Table("codes", caption, means(rows, "domains", "model"), plots)], [describe(core)])


def paired_auc(left: Tensor, right: Tensor) -> float:
    """A two-layer classifier on the concatenated codes. Users are split 6:2:2, so none is on two sides."""
    left, right = ((codes - codes.mean(0)) / codes.std(0).mean() for codes in (left, right))
    users = torch.randperm(len(left), device=left.device).tensor_split([len(left) * 6 // 10, len(left) * 8 // 10])
    train, validation, test = (
        torch.cat([torch.cat([left[part], right[others]], dim=1) for others in (part, part.roll(1))]) for part in users
    )
    classifier = nn.Sequential(nn.Linear(train.shape[1], _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, 1)).to(left.device)
    optimizer = torch.optim.Adam(classifier.parameters(), lr=0.003, weight_decay=1e-3)
    labels = (torch.arange(len(train), device=left.device) < len(train) // 2).float()

    def auc(pairs: Tensor) -> float:
        paired, unpaired = classifier(pairs)[:, 0].detach().cpu().numpy().reshape(2, -1)
        return float(mannwhitneyu(paired, unpaired, method="asymptotic").statistic / len(paired) ** 2)

    checks = []
    for step in range(1, _STEPS + 1):
        optimizer.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(classifier(train)[:, 0], labels).backward()
        optimizer.step()
        if step % 10 == 0:
            checks.append((auc(validation), auc(test)))
    return max(checks, key=lambda check: check[0])[1]


def mmd(left: Tensor, right: Tensor) -> float:
    """The paper's estimate, with a sum of Gaussian kernels. It names no bandwidths."""

    def closeness(first: Tensor, second: Tensor) -> float:
        squares = torch.cdist(first, second).square()
        return sum(float((squares / (-2 * sigma**2)).exp().mean()) for sigma in _BANDWIDTHS)

    return closeness(left, left) + closeness(right, right) - 2 * closeness(left, right)
