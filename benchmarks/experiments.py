"""Whether experiments can be trusted, and how many users they need, on seeded simulated shops."""

import random
from collections import Counter

import numpy as np

from crossrec.results.interleaving import team_draft
from crossrec.results.statistics import Moments, compare_arms, compare_teams

TESTS, DAYS, VISITS_A_DAY, CUSTOMERS = 400, 60, 1_500, 40_000
ORDER_VALUES = {
    "purchases": lambda rng, count: np.ones(count),
    "revenue, log-normal": lambda rng, count: rng.lognormal(3, 1.2, count),
    "revenue, Pareto 1.5": lambda rng, count: 10 * (1 + rng.pareto(1.5, count)),
}
K, ITEMS, POOL, VISITS, RUNS = 10, 300, 20_000, 3, 50
NOISES = (1.0, 0.85)  # of the two rankings' guesses at a user's taste
SEEN = 1 / np.arange(1, K + 1) ** 0.7  # the chance that each place is looked at
BUYS_AFTER_CLICK, OTHER_PURCHASES = 0.1, 0.1


def daily_lifts(rng, order_values, lift):
    """What someone sees who looks every day. Customers come back, some far more often than others."""
    arms, eagerness = rng.integers(2, size=CUSTOMERS), np.cumsum(rng.lognormal(0, 1, CUSTOMERS))
    seen, outcomes = np.zeros(CUSTOMERS, bool), np.zeros(CUSTOMERS)
    for _ in range(DAYS):
        visitors = eagerness.searchsorted(rng.random(VISITS_A_DAY) * eagerness[-1])
        buyers = visitors[rng.random(VISITS_A_DAY) < 0.04 * (1 + lift * arms[visitors])]
        seen[visitors] = True
        np.add.at(outcomes, buyers, order_values(rng, len(buyers)))
        if contrast := compare_arms(*(Moments.of(outcomes[seen & (arms == arm)]) for arm in (0, 1))):
            yield contrast.lift


def share_ever_missed(rng, order_values, lift):
    return np.mean(
        [any(not e.low <= lift <= e.high for e in daily_lifts(rng, order_values, lift)) for _ in range(TESTS)]
    )


def click_chances(rng):
    """For a pool of users: (2, users) their expected clicks under each ranking, and on each team when interleaved."""
    alone, mixed, coins = np.zeros((2, POOL)), np.zeros((2, POOL)), random.Random(0)
    for user in range(POOL):
        eagerness = rng.lognormal(-0.3, 0.8)
        for _ in range(VISITS):
            taste, errors = rng.normal(size=ITEMS), rng.normal(size=(3, ITEMS))
            appeal = np.minimum(eagerness * 0.012 * np.exp(0.8 * taste), 1)
            # Two models of one shop share most of their errors.
            guesses = [taste + noise * (0.8 * errors[2] + 0.6 * errors[n]) for n, noise in enumerate(NOISES)]
            lists = [np.argsort(-each)[:K].tolist() for each in guesses]
            alone[:, user] += [SEEN @ appeal[each] for each in lists]
            items, teams = team_draft(*lists, coins)
            mixed[:, user] += [(SEEN * appeal[items]) @ (np.array(list(teams)) == team) for team in "01"]
    return alone, mixed


def users_needed(rng, draw, compare):
    """With which four runs in five have found the better ranking. They are looked at after each tenth more."""
    needed = []
    for _ in range(RUNS):
        total, users = None, 0
        while True:
            new = draw(rng.integers(POOL, size=max(users // 10, 100)))
            total, users = new if total is None else total + new, users + max(users // 10, 100)
            if (contrast := compare(total)) and contrast.lift.low > 0:
                needed.append(users)
                break
    return float(np.quantile(needed, 0.8))


def run(options):
    rng, rows = np.random.default_rng(0), []
    for name, order_values in ORDER_VALUES.items():
        false, missed = (share_ever_missed(rng, order_values, lift) for lift in (0, 0.1))
        rows.append({"outcome": name, "false winners": false, "a lift of 10% always covered": 1 - missed})
    alone, mixed = click_chances(rng)

    def split_on(rates):
        def draw(users):
            return np.array([Moments.of(rng.poisson(rates[arm, users[arm::2]])) for arm in (0, 1)])

        return users_needed(rng, draw, lambda total: compare_arms(*map(Moments._make, total)))

    needed = {
        "A/B on purchases": split_on(BUYS_AFTER_CLICK * alone + OTHER_PURCHASES),
        "A/B on clicks": split_on(alone),
        "interleaving": users_needed(
            rng, lambda users: Counter(zip(*rng.poisson(mixed[:, users]).tolist(), strict=True)), compare_teams
        ),
    }
    return rows + [{"outcome": name, "users needed": users} for name, users in needed.items()], {
        "ratio": needed["A/B on purchases"] / needed["interleaving"],
        "ratio_on_clicks": needed["A/B on clicks"] / needed["interleaving"],
        "lift_in_clicks": alone[1].sum() / alone[0].sum() - 1,
        "false_winners": max(row["false winners"] for row in rows),
        "coverage": min(row["a lift of 10% always covered"] for row in rows),
    }
