"""Checks the keywords of a call, and puts them as `read_batch` takes them."""

import os
from collections.abc import Mapping
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any, get_type_hints

from pydantic import TypeAdapter, ValidationError

from bidproof.batch.bill import LIMIT_OPTIONS, limits_given
from bidproof.client.run_options import RunOptions
from bidproof.common.text import shortened
from bidproof.errors import Invalid
from bidproof.protocol.output_classes import as_schema, is_output_class
from bidproof.protocol.tasks import Terms, Verify
from bidproof.sheets.json_rows import parse_json
from bidproof.sheets.results import STDOUT

HINTS = get_type_hints(RunOptions, include_extras=True)
_PATHS = ("out", "out_files", "review_sheet", "report")


def checked_options(keywords: Mapping[str, Any], output: Any) -> dict[str, Any]:
    for name in keywords.keys() - HINTS.keys():
        close = get_close_matches(name, HINTS, n=1)
        advice = f"Did you mean {close[0]}?" if close else f"There are {', '.join(HINTS)}"
        raise Invalid(f"there is no option {name!r}. {advice}")
    options = {name: value for name, value in keywords.items() if value is not None}
    # The others are checked where the command line's are.
    for name in options.keys() - {*Terms.model_fields, *LIMIT_OPTIONS, *_PATHS, "attach_from"}:
        try:
            _adapter(name).validate_python(options[name], strict=True)
        except ValidationError as error:
            raise _refusal(name, options[name], error.errors()[0]["msg"]) from None
    if len(separator := options.get("separator", ",")) != 1 or separator in '"\r\n ':
        raise _refusal("separator", separator, "give one character, such as ';'")
    if options.get("out") == STDOUT:
        raise _refusal("out", STDOUT, "give a file's name. The results are returned as well")
    options |= {name: path_of(name, options[name]) for name in _PATHS if name in options}
    return options | {
        "attach_from": _attach_from(options.get("attach_from", ())),
        "verify": _verify(options.get("verify", {})),
        "output_schema": _schema(options.get("output_schema"), output),
        "limits": limits_given(options),
    }


def path_of(name: str, given: Any) -> str:
    """No shell is there to expand a `~`."""
    if not isinstance(given, str | os.PathLike):
        raise _refusal(name, given, "give a path")
    return os.path.expanduser(os.fsdecode(given))  # noqa: PTH111 - `Path` would tidy it too


@cache
def _adapter(name: str) -> TypeAdapter[Any]:
    return TypeAdapter(HINTS[name])


def _refusal(name: str, value: Any, reason: str) -> Invalid:
    return Invalid(f"{name}={shortened(repr(value), 60)}: {reason}")


def _attach_from(given: Any) -> list[str]:
    several = given if isinstance(given, list | tuple) else [given]
    paths = [path_of("attach_from", each) for each in several]
    for path in paths:
        if not Path(path).exists():
            raise _refusal("attach_from", path, "there is no such file or folder")
    return paths


def _verify(given: Any) -> dict[str, Any]:
    if isinstance(given, Verify):
        return given.model_dump(mode="json", exclude_unset=True)
    if not isinstance(given, Mapping):
        raise _refusal("verify", given, 'give a dict, such as {"method": "none"}')
    return dict(given)


def _schema(given: Any, output: Any) -> Any:
    if output is not None and not is_output_class(output):
        advice = "give a pydantic class. A file's name goes in out=, and a schema in output_schema="
        raise _refusal("output", output, advice)
    try:
        if isinstance(given, str) and given.lstrip().startswith("{"):
            return parse_json(given)
        if isinstance(given, str | os.PathLike):
            return parse_json(Path(path_of("output_schema", given)).read_text("utf-8-sig"))
        return as_schema(output if given is None else given)
    except (OSError, ValueError, Invalid) as error:
        name, value = ("output", output) if given is None else ("output_schema", given)
        raise _refusal(name, value, getattr(error, "strerror", None) or str(error)) from None
