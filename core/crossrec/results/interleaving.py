"""Team-draft interleaving (Radlinski et al., 2008): mixes two rankings into one list that favours neither."""

import random
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

Item = TypeVar("Item", bound=Hashable)
NO_TEAM = "-"


def team_draft(
    first: Sequence[Item],
    second: Sequence[Item],
    rng: random.Random,
    fits: Callable[[Item, Sequence[Item]], bool] | None = None,
) -> tuple[list[Item], str]:
    """The list, and for each of its items `0`, `1` or NO_TEAM. `fits` says whether an item may join some others.

    In each round both rankings put in their best remaining item, in random order. An item that they agree on would
    only add noise, so it has no team: one that both pick in the same round, or have at the same place, as with a pin.
    """
    length = min(len(first), len(second))
    agreed = {place: item for place, (item, other) in enumerate(zip(first, second, strict=False)) if item == other}
    teams, remaining = dict.fromkeys(agreed.values(), NO_TEAM), [list(reversed(first)), list(reversed(second))]

    def best(team: int) -> list[Item]:
        own = remaining[team]
        while own and (own[-1] in teams or (fits and not fits(own[-1], list(teams)))):
            own.pop()
        return own[-1:]

    while len(teams) < length and best(0) and best(1):
        order = rng.sample((0, 1), 2)
        if best(0) == best(1):
            teams[best(0)[0]] = NO_TEAM
            continue
        for team in order:
            teams |= dict.fromkeys(best(team) if len(teams) < length else (), str(team))
    if len(teams) < length or len(first) != len(second):
        # The two cannot be mixed fairly and in full, so the user gets one as it is, and it counts for neither.
        whole = list(max(rng.sample((first, second), 2), key=len))
        return whole, NO_TEAM * len(whole)
    mixed = list(teams)[len(agreed) :]
    for place, item in agreed.items():
        mixed.insert(place, item)
    return mixed, "".join(teams[item] for item in mixed)
