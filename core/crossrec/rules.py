"""Makes the engine's controls from those of a request and its placement, and checks them against the catalog."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from pydantic import BaseModel

from crossrec import clock
from crossrec.data.attributes import BUILT_IN, AttributeTypes
from crossrec.engine.conditions import All
from crossrec.engine.controls import Boost, Controls, Pin
from crossrec.engine.filters import describe_unknown, read_filter, types_of
from crossrec.errors import InvalidInputError, NotFoundError, UnknownDomainError
from crossrec.results.schemas import Arm, Experiment
from crossrec.schemas import Merchandising, PlacementControls


class ListPlan(NamedTuple):
    """All that was asked of a list."""

    domains: list[str]
    controls: Controls
    attributes: Sequence[str]  # to return
    explain: bool


@dataclass(frozen=True)
class Rulebook:
    """What a shop has set up for requests to refer to."""

    types: Mapping[str, AttributeTypes] = field(default_factory=dict)  # by domain
    placements: Mapping[str, PlacementControls] = field(default_factory=dict)
    experiments: Mapping[str, Experiment] = field(default_factory=dict)  # those that are running, by placement
    bestsellers_only: bool = False
    _of_arms: dict[int, tuple[Arm, "Rulebook"]] = field(default_factory=dict, init=False)  # a cache, by the arm's id

    def for_arm(self, name: str, arm: Arm) -> "Rulebook":
        """With only one placement, as an arm has it."""
        if id(arm) not in self._of_arms:
            given = {key: getattr(arm.controls, key) for key in arm.controls.model_fields_set} if arm.controls else {}
            given = {"domain": None, "domains": []} | given if given.get("domain") or given.get("domains") else given
            placements = {name: self.placement(name).model_copy(update=given)}
            self._of_arms[id(arm)] = arm, replace(self, placements=placements, bestsellers_only=arm.bestsellers)
        return self._of_arms[id(arm)][1]

    def plan(self, request: BaseModel, domain: str | None = None) -> ListPlan:
        """`domain` is that of the list, for a route that does not leave it to `domain`, `domains` or the placement.

        A placement was checked when it was saved. An attribute of it that has gone since counts as missing.
        """
        given = _given(request)
        saved = _given(self.placement(name)) if (name := given.get("placement")) else {}
        if saved:
            taken = type(request).model_fields.keys() | Merchandising.model_fields.keys()
            saved = {name: value for name, value in saved.items() if name in taken}
        domains = [domain] if domain else _domains(given) or _domains(saved)
        if not domains:
            raise InvalidInputError("give domain, domains, or a placement that has one of them", field="domain")
        placed, asked = _read(saved, None), _read(given, [self.types.get(each, {}) for each in domains])
        options = placed | asked
        if placed.get("filter"):
            options["filter"] = All((placed["filter"], asked["filter"])) if asked.get("filter") else placed["filter"]
        if self.bestsellers_only:
            options = {"popularity": "recent"} | options | {"bestsellers_only": True}
        controls = Controls(**{name: options[name] for name in options.keys() & Controls._fields})
        return ListPlan(domains, controls, options.get("attributes", ()), options.get("explain", False))

    def placement(self, name: str) -> PlacementControls:
        if name not in self.placements:
            known = ", ".join(list(self.placements)[:50]) or "none yet"
            raise NotFoundError(f"unknown placement {name!r}; known placements: {known}", field="placement")
        return self.placements[name]


def check_placement(controls: PlacementControls, types: Mapping[str, AttributeTypes], place: str = "controls") -> None:
    """`types` has every domain. A placement that names none can use the attributes of any."""
    given = _given(controls)
    for domain in [*_domains(given), *(pin.domain for pin in controls.pins if pin.domain)]:
        if domain not in types:
            raise InvalidInputError(UnknownDomainError(domain, types).message, field=place)
    _read(given, [types[domain] for domain in _domains(given) or types], f"{place}.")


def _given(options: BaseModel) -> dict[str, Any]:
    return {name: value for name in options.model_fields_set if (value := getattr(options, name)) is not None}


def _domains(given: Mapping[str, Any]) -> list[str]:
    return [given["domain"]] if "domain" in given else list(dict.fromkeys(given.get("domains", ())))


def _read(given: dict[str, Any], types: Sequence[AttributeTypes] | None, prefix: str = "") -> dict[str, Any]:
    """With the values as the engine takes them. They are checked against the `types` of some domains, unless None."""
    read = dict(given)
    if "at" in given:
        read["at"] = clock.from_datetime(given["at"])
    if "filter" in given:
        read["filter"] = read_filter(given["filter"], types, f"{prefix}filter")
    if "pins" in given:
        read["pins"] = [Pin(pin.item_id, pin.position, pin.domain) for pin in given["pins"]]
    if "boosts" in given:
        read["boosts"] = []
        for n, boost in enumerate(given["boosts"]):
            if not (condition := read_filter(boost.filter, types, place := f"{prefix}boosts.{n}.filter")):
                raise InvalidInputError("a boost needs a filter", field=place)
            read["boosts"].append(Boost(condition, boost.factor, boost.filter))
    for control in ("max_per", "attributes") if types is not None else ():
        for name in given.get(control, ()):
            if not types_of(name, types or ()) or (control == "attributes" and name in BUILT_IN):
                raise InvalidInputError(describe_unknown(name, types or ()), field=prefix + control)
    return read
