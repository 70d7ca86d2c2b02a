"""Measures a JSON body before it is parsed. Parsing makes an object of each value, and an error of each stray field."""

import numpy as np
from fastapi import HTTPException

from crossrec import limits
from crossrec.arrays import Ints, kernel
from crossrec.errors import InvalidInputError

_HARMLESS_BYTES = 32_768
_QUOTE, _BACKSLASH, _COLON, _COMMA, _OPEN_OBJECT, _CLOSE_OBJECT, _OPEN_LIST, _CLOSE_LIST = b'"\\:,{}[]'
_DEEPEST = 200


def require_modest_shape(body: bytes) -> None:
    if len(body) <= _HARMLESS_BYTES and body.count(b"[") + body.count(b"{") <= _DEEPEST:
        return
    fields, containers, values, depth = _measure(np.frombuffer(body, np.uint8))
    if depth > _DEEPEST:
        raise HTTPException(400, f"the body is not valid JSON: it is nested more than {_DEEPEST} deep")
    if fields > limits.JSON_FIELDS:
        raise InvalidInputError(f"an object can have at most {limits.JSON_FIELDS:,} fields", field="body")
    if containers > limits.JSON_CONTAINERS or values > limits.JSON_VALUES:
        raise InvalidInputError(
            f"it can hold at most {limits.JSON_VALUES:,} values, {limits.JSON_CONTAINERS:,} of them lists or objects; "
            f"a batch has at most {limits.BATCH} entries",
            field="body",
        )


@kernel
def _measure(text: Ints) -> tuple[int, int, int, int]:
    """The most fields in any object, the number of lists and objects, about the number of values, and the depth."""
    fields = np.zeros(_DEEPEST + 1, np.int64)
    most = containers = values = depth = deepest = 0
    in_string = escaped = False
    for byte in text:
        if in_string:
            in_string, escaped = escaped or byte != _QUOTE, byte == _BACKSLASH and not escaped
            continue
        in_string = byte == _QUOTE
        values += byte == _COMMA
        if (byte == _OPEN_OBJECT) | (byte == _OPEN_LIST):
            containers, depth = containers + 1, depth + 1
            deepest = max(deepest, depth)
            if depth > _DEEPEST:
                break
            fields[depth] = 0
        elif (byte == _CLOSE_OBJECT) | (byte == _CLOSE_LIST):
            depth = max(depth - 1, 0)
        elif byte == _COLON:
            fields[depth] += 1
            most = max(most, fields[depth])
    return most, containers, values, deepest
