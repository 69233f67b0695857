"""A task's `output_schema`. It can fetch nothing, and its patterns run in linear time."""

import json
from functools import lru_cache
from typing import Any, NoReturn

import jsonschema_rs

from bidproof.errors import Invalid, TooLarge
from bidproof.limits import KIB, MAX_SCHEMA_BYTES
from bidproof.values import canonical

Schema = dict[str, Any]


def check_schema(schema: Schema) -> Schema:
    size = len(canonical(schema, "output_schema"))
    if size > MAX_SCHEMA_BYTES:
        raise TooLarge(
            f"output_schema has {size:,} bytes; the limit is {MAX_SCHEMA_BYTES // KIB} KiB"
        )
    try:
        _validator(json.dumps(schema))
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        raise ValueError(f"not a usable JSON Schema: {str(error).splitlines()[0]}") from None
    return schema


def check_output(schema: Schema | None, output: Any) -> None:
    if schema is None:
        return
    try:
        _validator(json.dumps(schema)).validate(output)
    except jsonschema_rs.ValidationError as error:
        place = "".join(f"/{part}" for part in error.instance_path) or "the top"
        reason = error.message if len(error.message) < 300 else f"...{error.message[-300:]}"
        raise Invalid(f"the output fails output_schema at {place}: {reason}") from None
    except ValueError as error:
        raise Invalid(f"the output cannot be checked against output_schema: {error}") from None


@lru_cache(maxsize=128)
def _validator(schema_json: str) -> Any:
    return jsonschema_rs.validator_for(
        json.loads(schema_json), retriever=_refuse, pattern_options=jsonschema_rs.RegexOptions()
    )


def _refuse(uri: str) -> NoReturn:
    raise ValueError("remote references are not allowed")
