"""Parses a filter's text into a condition, and checks that against the attributes that domains have."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any, NoReturn

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken, v_args

from crossrec import limits
from crossrec.data.attributes import BUILT_IN, DESCRIBED, AttributeType, AttributeTypes, type_of
from crossrec.engine.columns import is_ordered, key_of
from crossrec.engine.conditions import All, Compared, Condition, Either, HasValue, Joined, Not, OneOf, Term
from crossrec.errors import InvalidInputError

_GRAMMAR = r"""
    ?either: all (_OR all)*
    ?all: part (_AND part)*
    ?part: NOT part -> negated
        | "(" either ")"
        | NAME SIGN value -> compared
        | value SIGN NAME -> compared_from_right
        | NAME [NOT] _IN "(" value ("," value)* ")" -> one_of
        | value [NOT] _IN NAME -> in_list
        | NAME _IS [NOT] _NULL -> is_null
        | NAME -> is_true
    ?value: NUMBER | TEXT | BOOLEAN

    _OR.2: /or\b/i
    _AND.2: /and\b/i
    NOT.2: /not\b/i
    _IN.2: /in\b/i
    _IS.2: /is\b/i
    _NULL.2: /null\b/i
    BOOLEAN.2: /(true|false)\b/i
    NAME: /[^\W\d]\w*/ | /"([^"]|"")+"/
    TEXT: /'([^']|'')*'/
    NUMBER: /[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?(?![\w.])/
    SIGN: /<=|>=|<>|!=|==?|<|>/
    %ignore /\s+/
"""
_EXPECTED = {"NAME": "an attribute", "TEXT": "a value, with text in 'single quotes'", "SIGN": "a comparison"}
_EXPECTED |= {"_IN": "IN", "_NULL": "NULL", "_AND": "AND", "_OR": "OR", "COMMA": "a comma", "LPAR": "(", "RPAR": ")"}
_MIRRORED = str.maketrans("<>", "><")
_SHOWN = 30  # characters of the text at a mistake


class _MistakeError(Exception):
    """Its arguments are a place in the text and the cause."""


def read_filter(text: str, domains: Sequence[AttributeTypes] | None, field: str = "filter") -> Condition | None:
    """None for a blank text. Each term must suit one of the `domains`, unless those are None."""
    try:
        condition = _parse(text) if text.strip() else None
        for term in condition.terms() if condition and domains is not None else ():
            _check(term, domains or ())
    except _MistakeError as mistake:
        place, cause = mistake.args
        where = f"character {place + 1} ({text[place : place + _SHOWN]!r})" if text[place:].strip() else "the end"
        raise InvalidInputError(f"at {where}: {cause}", field=field) from None
    return condition


def types_of(name: str, domains: Sequence[AttributeTypes]) -> list[AttributeType]:
    return [types[name] for types in (BUILT_IN, *domains) if name in types]


def describe_unknown(name: str, domains: Sequence[AttributeTypes]) -> str:
    known = ", ".join(sorted({each for types in domains for each in types})[: limits.ATTRIBUTES]) or "none yet"
    return f"unknown attribute {name[: limits.NAME_LENGTH]!r}; known attributes: {known}"


def _check(term: Term, domains: Sequence[AttributeTypes]) -> None:
    if not (types := types_of(term.name, domains)):
        raise _MistakeError(term.place, describe_unknown(term.name, domains))
    if not any(kind in term.fits for kind in types):
        advice = f"; test it with 'value' IN {term.name}" if types[0] == "list" else ""
        raise _MistakeError(term.place, f"{term.name} is {DESCRIBED[types[0]]}, not {DESCRIBED[term.fits[0]]}{advice}")


@lru_cache(1_024)
def _parse(text: str) -> Condition:
    try:
        condition: Any = _parser().parse(text)
    except UnexpectedCharacters as error:
        cause = "this quote is never closed" if error.char in "'\"" else "this cannot be read"
        raise _MistakeError(error.pos_in_stream, cause) from None
    except UnexpectedToken as error:
        wanted = [words for name, words in _EXPECTED.items() if name in (error.accepts or error.expected)]
        advice = "; for a missing value, write IS NULL" * (error.token.type == "_NULL")
        advice += "; double quotes are for names" * error.token.startswith('"')
        place = len(text) if error.token.type == "$END" else error.token.start_pos
        raise _MistakeError(place, f"expected {' or '.join(wanted)}{advice}") from None
    _require_modest(condition)
    return condition  # type: ignore[no-any-return]


def _require_modest(condition: Condition) -> None:
    level = [condition]
    for _ in range(limits.FILTER_DEPTH):
        level = [part for each in level for part in _parts(each)]
    if level:
        raise _MistakeError(0, f"AND, OR and NOT can be nested at most {limits.FILTER_DEPTH} deep")
    if surplus := list(condition.terms())[limits.FILTER_TERMS :]:
        raise _MistakeError(surplus[0].place, f"a filter has at most {limits.FILTER_TERMS} terms; IN takes many values")


def _parts(condition: Condition) -> Sequence[Condition]:
    return condition.parts if isinstance(condition, Joined) else [condition.part] if isinstance(condition, Not) else []


@cache
def _parser() -> Lark:
    """LALR needs no recursion, and takes linear time on any text."""
    return Lark(_GRAMMAR, start="either", parser="lalr", lexer="basic", transformer=_Builder())


@v_args(inline=True)
class _Builder(Transformer[Token, Condition]):
    def either(self, *parts: Condition) -> Condition:
        return Either(parts)

    def all(self, *parts: Condition) -> Condition:
        return All(parts)

    def negated(self, _: Token, part: Condition) -> Condition:
        return Not(part)

    def compared(self, name: Token, sign: str, given: Token) -> Condition:
        value, kind = _literal(given)
        if sign in ("=", "==", "!=", "<>"):
            return _unless(sign[0] != "=", _at(name, OneOf(_name(name), (kind,), (value,))))
        if kind != "number" and not (kind == "text" and is_ordered(key_of(value))):
            _refuse(given, f"{sign} needs a number, or a date such as '2027-01-31'")
        return _at(name, Compared(_name(name), (kind,), str(sign), value))

    def compared_from_right(self, given: Token, sign: str, name: Token) -> Condition:
        return self.compared(name, "!=" if sign == "<>" else sign.translate(_MIRRORED), given)

    def one_of(self, name: Token, negation: Token | None, *given: Token) -> Condition:
        values, kinds = zip(*map(_literal, given), strict=True)
        for token, kind in zip(given, kinds, strict=True):
            if kind != kinds[0]:
                _refuse(token, f"the first value is {DESCRIBED[kinds[0]]}, and this one is not")
        fits: tuple[AttributeType, ...] = ("text", "list") if kinds[0] == "text" else kinds[:1]
        return _unless(bool(negation), _at(name, OneOf(_name(name), fits, values)))

    def in_list(self, given: Token, negation: Token | None, name: Token) -> Condition:
        if given.type != "TEXT":
            _refuse(given, "a list holds texts, which go in 'single quotes'")
        return _unless(bool(negation), _at(name, OneOf(_name(name), ("list",), _literal(given)[:1])))

    def is_null(self, name: Token, negation: Token | None) -> Condition:
        return _unless(not negation, _at(name, HasValue(_name(name))))

    def is_true(self, name: Token) -> Condition:
        return _at(name, OneOf(_name(name), ("boolean",), (True,)))


def _literal(token: Token) -> tuple[Any, AttributeType]:
    value: Any = token[1:-1].replace("''", "'")
    if token.type != "TEXT":
        value = float(token) if token.type == "NUMBER" else token.lower() == "true"
        if math.isinf(value):
            _refuse(token, "this number is too large")
    return value, type_of(value) or "text"


def _name(token: Token) -> str:
    return token[1:-1].replace('""', '"') if token.startswith('"') else str(token)


def _at(name: Token, term: Term) -> Term:
    return replace(term, place=name.start_pos or 0)


def _unless(is_negated: bool, condition: Condition) -> Condition:
    return Not(condition) if is_negated else condition


def _refuse(token: Token, cause: str) -> NoReturn:
    raise _MistakeError(token.start_pos, cause)
