"""A task's `output_schema`. It can fetch nothing, and is read and applied in counted steps.

jsonschema-rs cannot be stopped once it has begun, and a few lines of schema can keep it busy for
ever. So the schema is walked here, and the library is asked only about single strings.
"""

import json
from functools import cache
from typing import Any

from pydantic_core import to_json

from bidproof.errors import Invalid, TooLarge
from bidproof.protocol.json_values import canonical
from bidproof.protocol.limits import KIB, MAX_SCHEMA_BYTES
from bidproof.protocol.schemas.bounds import Cache, Steps, TooCostly
from bidproof.protocol.schemas.checks import build, fault_in
from bidproof.protocol.schemas.documents import Documents
from bidproof.protocol.schemas.drafts import METASCHEMAS
from bidproof.protocol.schemas.faults import describe
from bidproof.protocol.schemas.graph import Node, read

Schema = dict[str, Any]

# Enough to look at each of the two million values that fit in an output.
_OUTPUT_STEPS = 10_000_000
_SCHEMA_STEPS = 2_000_000
_compiled: Cache[Node] = Cache(room=2 * _SCHEMA_STEPS)


def check_schema(schema: Schema) -> Schema:
    size = len(canonical(schema, "output_schema"))
    if size > MAX_SCHEMA_BYTES:
        raise TooLarge(
            f"output_schema has {size:,} bytes; the limit is {MAX_SCHEMA_BYTES // KIB} KiB"
        )
    try:
        _root(schema)
    except ValueError as error:
        raise ValueError(f"not a usable JSON Schema: {error}") from None
    return schema


def check_output(schema: Schema | None, output: Any) -> None:
    if schema is None:
        return
    try:
        fault = fault_in(output, _root(schema), Steps(_OUTPUT_STEPS))
    except ValueError as error:
        raise Invalid(f"the output cannot be checked against output_schema: {error}") from None
    if fault:
        raise Invalid(f"the output fails output_schema at {describe(fault)}")


def _root(schema: Schema) -> Node:
    text = to_json(schema)
    return _compiled.get(text) or _compile(text)


def _compile(text: bytes) -> Node:
    steps = Steps(_SCHEMA_STEPS)

    def vet(keywords: Schema, draft: int) -> None:
        if fault := fault_in(keywords, _metaschema(draft), steps):
            raise ValueError(f"at {describe(fault)}")

    try:
        root = read(Documents(json.loads(text), steps, vet), build, steps)
    except TooCostly:
        raise ValueError("it takes too many steps to read; simplify its references") from None
    return _compiled.put(text, root, weight=len(text) + _SCHEMA_STEPS - steps.left)


@cache
def _metaschema(draft: int) -> Node:
    steps = Steps(_SCHEMA_STEPS)
    documents = Documents({"$ref": METASCHEMAS[draft]}, steps, vet=lambda keywords, draft: None)
    return read(documents, build, steps, formats=False)
