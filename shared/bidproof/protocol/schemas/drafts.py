"""The drafts of JSON Schema, and the keywords of each that hold other schemas."""

from collections.abc import Callable
from typing import Any

# Drafts are numbered as jsonschema-rs numbers them.
LATEST = 20
METASCHEMAS = {
    4: "http://json-schema.org/draft-04/schema",
    6: "http://json-schema.org/draft-06/schema",
    7: "http://json-schema.org/draft-07/schema",
    19: "https://json-schema.org/draft/2019-09/schema",
    20: "https://json-schema.org/draft/2020-12/schema",
}
_DRAFTS = {uri.partition("//")[2]: draft for draft, uri in METASCHEMAS.items()}
_DRAFTS["json-schema.org/schema"] = LATEST

# A keyword outside its drafts is an annotation, like any unknown one.
_ONLY_IN = {
    **dict.fromkeys(["const", "contains", "propertyNames"], (6, 7, 19, 20)),
    **dict.fromkeys(["contentEncoding", "contentMediaType"], (6, 7)),
    **dict.fromkeys(["if", "then", "else"], (7, 19, 20)),
    **dict.fromkeys(["dependentRequired", "dependentSchemas", "$anchor"], (19, 20)),
    **dict.fromkeys(["minContains", "maxContains"], (19, 20)),
    **dict.fromkeys(["unevaluatedItems", "unevaluatedProperties"], (19, 20)),
    **dict.fromkeys(["$recursiveRef", "$recursiveAnchor"], (19,)),
    **dict.fromkeys(["prefixItems", "$dynamicRef", "$dynamicAnchor"], (20,)),
    "additionalItems": (4, 6, 7, 19),
    "id": (4,),
    "$id": (6, 7, 19, 20),
}
_HOLD_ONE = {"not", "if", "then", "else", "items", "additionalItems", "contains", "propertyNames"}
_HOLD_ONE |= {"additionalProperties", "unevaluatedItems", "unevaluatedProperties"}
_HOLD_A_LIST = {"allOf", "anyOf", "oneOf", "items", "prefixItems"}
DEFINITIONS = {"$defs", "definitions"}
_HOLD_BY_NAME = {"properties", "patternProperties", "dependencies", "dependentSchemas"}
_HOLD_BY_NAME |= DEFINITIONS


def draft_named(uri: Any) -> int | None:
    return _DRAFTS.get(str(uri).partition("//")[2].removesuffix("#"))


def keywords_of(schema: dict[str, Any], draft: int) -> dict[str, Any]:
    return {name: value for name, value in schema.items() if draft in _ONLY_IN.get(name, (draft,))}


def with_subschemas(keywords: dict[str, Any], change: Callable[[Any], Any]) -> dict[str, Any]:
    """A copy in which `change` has replaced each schema that these keywords hold themselves."""

    def changed(value: Any) -> Any:
        return change(value) if isinstance(value, dict | bool) else value

    copy = dict(keywords)
    for name, value in keywords.items():
        if name in _HOLD_BY_NAME and isinstance(value, dict):
            copy[name] = {key: changed(each) for key, each in value.items()}
        elif name in _HOLD_A_LIST and isinstance(value, list):
            copy[name] = [changed(each) for each in value]
        elif name in _HOLD_ONE:
            copy[name] = changed(value)
    return copy
