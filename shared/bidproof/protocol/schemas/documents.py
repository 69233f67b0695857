"""Finds what a reference names: within the schema, or in a draft's own metaschema."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NoReturn
from urllib.parse import unquote, urljoin

import jsonschema_rs

from bidproof.protocol.schemas.bounds import Steps
from bidproof.protocol.schemas.drafts import (
    LATEST,
    METASCHEMAS,
    draft_named,
    keywords_of,
    with_subschemas,
)
from bidproof.protocol.schemas.faults import shown

_NO_ID = "json-schema:///"
_STEPS_PER_PLACE = 30


@dataclass(frozen=True, eq=False)
class Place:
    """A schema or subschema, with what its surroundings say of it."""

    schema: Any
    base: str
    draft: int


class Documents:
    """`vet` is given each subschema, with those within it left empty, and raises if it is wrong."""

    def __init__(
        self, schema: dict[str, Any], steps: Steps, vet: Callable[[dict[str, Any], int], None]
    ) -> None:
        self._steps = steps
        self._vet = vet
        self._places: dict[int, Place] = {}
        # By base and anchor. A resource itself has the empty anchor.
        self._named: dict[tuple[str, str], Place] = {}
        self.dynamic_anchors: defaultdict[str, dict[str, Place]] = defaultdict(dict)
        self.root = self.place(schema, Place(None, _NO_ID, LATEST))
        self._named.setdefault((self.root.base, ""), self.root)

    def place(self, schema: Any, parent: Place) -> Place:
        if isinstance(schema, bool):
            return Place(schema, parent.base, parent.draft)
        return self._places.get(id(schema)) or self._index(schema, parent)

    def find(self, reference: Any, origin: Place) -> Place:
        if not isinstance(reference, str):  # which the metaschema of draft 4 lets through
            raise ValueError(f"the reference {shown(reference)} is not text")
        base, fragment = self._split(origin.base, reference)
        if (base, "") not in self._named:
            self.place(_metaschema_at(base, reference), Place(None, base, LATEST))
        is_pointer = fragment.startswith("/")
        place = self._named.get((base, "" if is_pointer else fragment))
        if place and is_pointer:
            place = self._follow(fragment, place)
        if not place:
            raise ValueError(f"the reference {shown(reference)} names no schema")
        return place

    def _index(self, schema: dict[str, Any], parent: Place) -> Place:
        self._steps.spend(_STEPS_PER_PLACE)
        draft = draft_named(schema["$schema"]) if "$schema" in schema else parent.draft
        if draft is None and parent.schema is None:
            raise ValueError(f"$schema names no known draft: {shown(schema['$schema'])}")
        draft = draft or parent.draft
        keywords = keywords_of(schema, draft)
        self._vet(with_subschemas(keywords, _emptied), draft)
        overridden = draft <= 7 and "$ref" in keywords
        name = "" if overridden else keywords.get("$id", keywords.get("id", ""))
        base, old_anchor = self._split(parent.base, name)
        place = self._places[id(schema)] = Place(schema, base, draft)
        if base != parent.base or parent.schema is None:
            self._named[base, ""] = place
        for anchor in (old_anchor, keywords.get("$anchor"), keywords.get("$dynamicAnchor")):
            if anchor:
                self._named[base, anchor] = place
        if "$dynamicAnchor" in keywords or keywords.get("$recursiveAnchor"):
            self.dynamic_anchors[base][keywords.get("$dynamicAnchor", "")] = place
        with_subschemas(keywords, lambda subschema: self.place(subschema, place))
        return place

    def _follow(self, pointer: str, place: Place) -> Place | None:
        value = place.schema
        for token in pointer.split("/")[1:]:
            key = token.replace("~1", "/").replace("~0", "~")
            try:
                value = value[int(key) if isinstance(value, list) and key.isdigit() else key]
            except (LookupError, TypeError):
                return None
            place = self._places.get(id(value), place)
        return self.place(value, place) if isinstance(value, dict | bool) else None

    def _split(self, base: str, reference: str) -> tuple[str, str]:
        """The resource that a reference names, and its fragment."""
        address, _, fragment = reference.partition("#")
        if address:
            self._steps.spend(_STEPS_PER_PLACE + len(base) + len(address))
            # urljoin joins only under the schemes that it knows.
            scheme, _, rest = base.partition(":")
            joined = urljoin(f"ftp:{rest}", address)
            is_absolute = ":" in address.partition("/")[0]
            base = address if is_absolute else scheme + joined.removeprefix("ftp")
        return base, unquote(fragment)


def _emptied(subschema: Any) -> Any:
    return subschema if isinstance(subschema, bool) else {}


def _metaschema_at(uri: str, reference: str) -> Any:
    """The library carries those of every draft."""
    for draft, metaschema in METASCHEMAS.items():
        if uri.startswith(metaschema.removesuffix("schema")):
            asking = [(_NO_ID, {"$ref": metaschema})]
            registry = jsonschema_rs.Registry(asking, draft=draft, retriever=_refuse)
            with suppress(jsonschema_rs.ReferencingError, ValueError):
                return registry.resolver(_NO_ID).lookup(uri).contents
    raise ValueError(f"{shown(reference)} refers to another document, which is not allowed")


def _refuse(uri: str) -> NoReturn:
    raise ValueError("nothing is fetched")
