"""Reads a schema of any draft as a graph, in the newest draft's words and with no references."""

from collections.abc import Callable, Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Any
from urllib.parse import unquote

from bidproof.protocol.schemas import patterns
from bidproof.protocol.schemas.bounds import Steps
from bidproof.protocol.schemas.documents import Documents, Place
from bidproof.protocol.schemas.drafts import DEFINITIONS, keywords_of, with_subschemas
from bidproof.protocol.schemas.faults import Check

# Python compares and hashes smaller numbers quickly, and as JSON does.
EXACT_BELOW = 2**53
_STEPS_PER_NODE = 120

# Where each dynamic anchor leads, which depends on the way that a subschema was reached.
_Scope = frozenset[tuple[str, Place]]


Builder = Callable[["Node", type], Check | None]


class _Checks(dict[type, Check | None]):
    def __init__(self, node: "Node", build: Builder) -> None:
        self._node = node
        self._build = build

    def __missing__(self, kind: type) -> Check | None:
        return self._build(self._node, kind)


class Node:
    """A subschema. Those within its keywords are nodes too, and its references are in `allOf`."""

    def __init__(self, place: Place, build: Builder, asserts_format: bool) -> None:
        self.draft = place.draft
        self.refuses_all = place.schema is False
        self.asserts_format = asserts_format
        self.keywords: dict[str, Any] = {}
        # What tells it from other choices: the tags that it lists as its whole value, those that
        # it lists for some properties or items, and the properties that it requires.
        self.listed: frozenset[Any] = frozenset()
        self.tags: dict[str | int, frozenset[Any]] = {}
        self.required: dict[str, None] = {}
        # By the kind of value. Each is built when it is first needed.
        self.checks = _Checks(self, build)

    def beside(self) -> Iterator["Node"]:
        """The subschemas that apply to the same value as this one does."""
        for name in ("allOf", "anyOf", "oneOf"):
            yield from self.keywords.get(name, ())
        for name in ("not", "if", "then", "else"):
            if name in self.keywords:
                yield self.keywords[name]
        for _, node in self.keywords.get("dependentSchemas", ()):
            yield node


def read(documents: Documents, build: Builder, steps: Steps, *, formats: bool = True) -> Node:
    reader = _Reader(documents, build, steps, formats)
    root = reader.node(documents.root, frozenset())
    nodes = reader.read_all()
    patterns.prepare(
        {node.keywords["pattern"] for node in nodes if "pattern" in node.keywords}
        | {text for node in nodes for text in node.keywords.get("patternProperties", ())}
    )
    try:
        parts_first = list(TopologicalSorter({n: n.beside() for n in nodes}).static_order())
    except CycleError:
        raise ValueError("its references go round in a circle on one and the same value") from None
    _tell_apart(parts_first, steps)
    return root


def is_tag(value: Any) -> bool:
    return type(value) is str or (isinstance(value, int | float) and abs(value) < EXACT_BELOW)


def _tell_apart(parts_first: list[Node], steps: Steps) -> None:
    for node in parts_first:
        own = (
            [node.keywords["const"]] if "const" in node.keywords else node.keywords.get("enum", ())
        )
        inherited = (part.listed for part in node.keywords.get("allOf", ()) if part.listed)
        node.listed = frozenset(filter(is_tag, own)) or next(inherited, node.listed)
    for node in parts_first:
        keywords = node.keywords
        for part in keywords.get("allOf", ()):
            steps.spend(len(part.tags) + len(part.required))
            node.tags |= part.tags
            node.required |= part.required
        members = keywords.get("properties", {}) | dict(enumerate(keywords.get("prefixItems", ())))
        node.tags |= {key: part.listed for key, part in members.items() if part.listed}
        node.required |= dict.fromkeys(keywords.get("required", ()))
        for choice in (*keywords.get("anyOf", ()), *keywords.get("oneOf", ())):
            # What it will take to sort the choices.
            steps.spend(len(choice.required) + sum(map(len, choice.tags.values())))


class _Reader:
    def __init__(self, documents: Documents, build: Builder, steps: Steps, formats: bool) -> None:
        self._documents = documents
        self._build = build
        self._steps = steps
        self._formats = formats
        self._nodes: dict[tuple[Place | bool, _Scope], Node] = {}
        self._unread: list[tuple[Node, Place, _Scope]] = []

    def node(self, place: Place, scope: _Scope) -> Node:
        self._steps.spend(5)
        if place.schema in (True, False, {}):
            return self._nodes.setdefault((place.schema is False, frozenset()), self._new(place))
        if anchors := self._documents.dynamic_anchors.get(place.base):
            self._steps.spend(len(anchors) + len(scope))
            scope = frozenset((anchors | dict(scope)).items())
        if (place, scope) not in self._nodes:
            self._nodes[place, scope] = self._new(place)
            self._unread.append((self._nodes[place, scope], place, scope))
        return self._nodes[place, scope]

    def read_all(self) -> list[Node]:
        while self._unread:
            node, place, scope = self._unread.pop()
            node.keywords = self._keywords(place, scope)
        return list(self._nodes.values())

    def _new(self, place: Place) -> Node:
        return Node(place, self._build, asserts_format=self._formats)

    def _keywords(self, place: Place, scope: _Scope) -> dict[str, Any]:
        written = keywords_of(place.schema, place.draft)
        if place.draft <= 7 and "$ref" in written:
            written = {"$ref": written["$ref"]}
        written = {name: value for name, value in written.items() if name not in DEFINITIONS}
        # A subschema is read once for each scope, so its size is paid for each time.
        self._steps.spend(_STEPS_PER_NODE + len(place.schema) + _size(written))
        keywords = with_subschemas(
            written, lambda subschema: self.node(self._documents.place(subschema, place), scope)
        )
        targets = [self.node(target, scope) for target in self._targets(written, place, scope)]
        keywords["allOf"] = targets + keywords.get("allOf", [])
        _modernise(keywords)
        return keywords

    def _targets(self, keywords: dict[str, Any], place: Place, scope: _Scope) -> Iterator[Place]:
        if "$ref" in keywords:
            yield self._documents.find(keywords["$ref"], place)
        if (reference := keywords.get("$dynamicRef", keywords.get("$recursiveRef"))) is not None:
            self._steps.spend(len(scope))
            target = self._documents.find(reference, place)
            anchor = unquote(reference.partition("#")[2])
            is_dynamic = self._documents.dynamic_anchors[target.base].get(anchor) is target
            yield dict(scope).get(anchor, target) if is_dynamic else target


def _size(keywords: dict[str, Any]) -> int:
    """Of what it holds besides other schemas."""
    return len(str(with_subschemas(keywords, lambda subschema: 0)))


def _modernise(keywords: dict[str, Any]) -> None:
    if isinstance(keywords.get("items"), list):
        keywords["prefixItems"] = keywords.pop("items")
        if "additionalItems" in keywords:
            keywords["items"] = keywords["additionalItems"]
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if isinstance(keywords.get(exclusive), bool) and keywords.pop(exclusive):
            keywords[exclusive] = keywords.pop(bound)
    if "if" not in keywords:
        keywords.pop("then", None)
        keywords.pop("else", None)
    # As pairs, since an old keyword and a new one may name the same property.
    dependencies = [
        pair
        for name in ("dependencies", "dependentRequired", "dependentSchemas")
        for pair in keywords.pop(name, {}).items()
    ]
    if dependencies:
        keywords["dependentRequired"] = [pair for pair in dependencies if isinstance(pair[1], list)]
        keywords["dependentSchemas"] = [pair for pair in dependencies if isinstance(pair[1], Node)]
