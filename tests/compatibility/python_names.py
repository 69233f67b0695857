"""The surface in Python: exported names, and the classes of what they hand out."""

import dataclasses
import inspect
import re
from collections import Counter
from importlib import import_module
from types import UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    TypeVar,
    Union,
    Unpack,
    get_args,
    get_origin,
    get_type_hints,
)

from pydantic import BaseModel

import bidproof
import bidproof_executor
import bidproof_local
import bidproof_testing
from bidproof.client.admin import Operations
from bidproof.client.campaigns import Evidence
from bidproof.client.decisions import Decisions
from bidproof.client.log import Log
from bidproof.client.tokens import Tokens
from bidproof.protocol.base import Message
from compatibility.surface import item

# No annotation leads to these: they are attributes, such as `client.log`, or a base class.
_HANDLES = (Decisions, Evidence, Log, Message, Operations, Tokens)
_NOT_BUILT_BY_USERS = (
    bidproof.Client,
    bidproof.Results,
    bidproof_testing.Market,
    bidproof_testing.RunningAgent,
)


# What the manual tells users to import from further down than a package's top.
DEEP_IMPORTS = {
    "bidproof.campaigns.report": ["CampaignRecord", "report"],
    "bidproof.decisions.webhooks": ["is_authentic"],
}


def python_names():
    """Each import is an item. A class is listed by its name alone, so its module may change."""
    walk = Walk()
    packages = (bidproof, bidproof_executor, bidproof_local, bidproof_testing)
    for module, names in (
        {each.__name__: each.__all__ for each in packages} | DEEP_IMPORTS
    ).items():
        for name in names:
            yield item(f"import {module}.{name}")
            value, path = getattr(import_module(module), name), f"python {name}"
            if inspect.isclass(value):
                walk.seen.add(value)
                yield from walk.of_class(path, value, built=value not in _NOT_BUILT_BY_USERS)
            else:
                yield from walk.of_function(path, value)
    while unseen := walk.reached - walk.seen:
        walk.seen |= unseen
        for cls in unseen:
            yield from walk.of_class(f"python {cls.__name__}", cls, built=False)
    names = Counter(cls.__name__ for cls in walk.seen)
    shared = [name for name in names if names[name] > 1]
    assert not shared, f"two public classes have the name {shared[0]}"


class Walk:
    def __init__(self):
        self.reached, self.seen = set(_HANDLES), set()

    def of_class(self, path, cls, built):
        errors = [base.__name__ for base in cls.__mro__[1:] if issubclass(base, Exception)]
        yield item(path, caught_as=errors)
        ours = [base for base in cls.__mro__ if base.__module__.startswith("bidproof")]
        if Message in ours[1:]:
            ours.remove(Message)  # its methods are listed once
        if issubclass(cls, BaseModel):
            written = cls.model_config.get("extra") == "forbid"
            for name, field in cls.model_fields.items():
                required = written and field.is_required()
                yield item(
                    f"{path} > {name}", types=self.types(field.annotation), required=required
                )
        else:
            yield from (item(f"{path} > {name}") for base in ours for name in _attributes(base))
            if dataclasses.is_dataclass(cls):
                for name, hint in get_type_hints(cls).items():
                    if not name.startswith("_"):
                        yield item(f"{path} > {name}", types=self.types(hint))
            if built and inspect.isfunction(cls.__init__):
                yield from self.of_parameters(f"{path} > ()", cls)
        for name in {name for base in ours for name in vars(base) if not name.startswith("_")}:
            member = inspect.getattr_static(cls, name)
            function = getattr(member, "__func__", member)
            if inspect.isfunction(function):
                yield from self.of_function(f"{path} > {name}", function)
            elif hasattr(member, "__get__"):
                yield item(f"{path} > {name}")

    def of_function(self, path, function):
        returns = self.types(get_type_hints(function).get("return", Any))
        yield from self.of_parameters(
            path, function, returns=" ".join(returns), awaited=inspect.iscoroutinefunction(function)
        )

    def of_parameters(self, path, function, **traits):
        yield item(path, **traits)
        given = inspect.signature(function).parameters
        parameters = [each for name, each in given.items() if name not in ("self", "cls")]
        for place, each in enumerate(parameters, 1):
            stars = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind)
            hint = each.annotation
            if get_origin(hint) is Unpack:
                yield from _unpacked_keywords(path, *get_args(hint))
                hint = Any  # Python still passes any keyword on, for a model to judge
            yield item(
                f"{path} > {stars or each.name}",
                position=each.kind <= each.POSITIONAL_OR_KEYWORD and place,
                keyword=each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY),
                types=_names(hint),
                default=each.default is not each.empty and repr(each.default),
                required=each.default is each.empty and not stars,
            )

    def types(self, hint):
        """The names in an annotation. The library's classes among them join the surface."""
        leaves = list(_leaves(hint))
        for leaf in filter(inspect.isclass, leaves):
            if re.match(r"bidproof\.(?!runtime|market)", leaf.__module__):
                self.reached.add(leaf)
        return sorted(set(map(_name, leaves)))


def _unpacked_keywords(path, typed_dict):
    """Which of them are required is up to the request's model, whose schema is listed too."""
    for name, hint in get_type_hints(typed_dict).items():
        yield item(f"{path} > {name}", keyword=True, types=_names(hint))


def _names(hint):
    return sorted(set(map(_name, _leaves(hint))))


def _leaves(hint):
    """Versions of Python spell an annotation differently, but agree on its parts."""
    origin, parts = get_origin(hint), hint if isinstance(hint, list) else get_args(hint)
    if origin not in (Annotated, Literal, Union, UnionType) and not isinstance(hint, list):
        yield origin or hint
    for part in parts[:1] if origin is Annotated else parts:
        yield from _leaves(part)


def _name(leaf):
    return "T" if isinstance(leaf, TypeVar) else getattr(leaf, "__name__", repr(leaf))


def _attributes(cls):
    declared = [name for name in inspect.get_annotations(cls) if not name.startswith("_")]
    return declared + re.findall(r"self\.([a-z]\w*)(?::[^=\n]+)? = ", inspect.getsource(cls))
