"""When two outputs count as the same answer."""

import copy
from contextlib import suppress
from fractions import Fraction
from typing import Annotated, Any, Protocol, Self

from pydantic import Field, model_validator

from bidproof.errors import Invalid
from bidproof.protocol.base import Id, StrictModel
from bidproof.protocol.json_values import canonical

Tolerance = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class _Answer(Protocol):
    @property
    def output(self) -> Any: ...

    @property
    def files(self) -> object: ...


class Compare(StrictModel):
    """Which parts of two outputs must match, and how closely. The default is all, exactly."""

    only: list[Id] = Field(default_factory=list, max_length=100)
    ignore: list[Id] = Field(default_factory=list, max_length=100)
    abs_tol: Tolerance = 0
    rel_tol: Tolerance = 0
    fold_text: bool = False

    @model_validator(mode="after")
    def _check_pointers(self) -> Self:
        if self.only and self.ignore:
            raise ValueError("give `only` or `ignore`, not both")
        for pointer in (*self.only, *self.ignore):
            if not pointer.startswith("/"):
                raise ValueError(f"{pointer!r} is not a JSON pointer; write '/{pointer}'")
        return self

    def compared_part(self, output: Any) -> Any:
        """The part of an output that is voted on. An output that lacks it is invalid."""
        if self.only:
            output = [_required(output, pointer) for pointer in self.only]
        elif self.ignore:
            output = _without(output, self.ignore)
        return _folded(output) if self.fold_text else output

    def agree(self, left: Any, right: Any) -> bool:
        left, right = self.compared_part(left), self.compared_part(right)
        if self.only:
            return all(map(self._match, left, right))
        return self._match(left, right)

    def unverified(self, output: Any) -> list[str]:
        """Pointers to the parts of an output that nobody voted on."""
        return _outside(output, "", self.only) if self.only else list(self.ignore)

    def _match(self, left: Any, right: Any) -> bool:
        if not (self.abs_tol or self.rel_tol):
            return canonical(left) == canonical(right)
        if isinstance(left, dict) and isinstance(right, dict):
            return left.keys() == right.keys() and all(self._match(left[k], right[k]) for k in left)
        if isinstance(left, list) and isinstance(right, list):
            return len(left) == len(right) and all(map(self._match, left, right))
        if type(left) in (int, float) and type(right) in (int, float):
            # Fractions of the digits as written: 1.1 is within 0.1 of 1, and no integer rounds.
            a, b, abs_tol, rel_tol = (
                Fraction(repr(number)) for number in (left, right, self.abs_tol, self.rel_tol)
            )
            return abs(a - b) <= max(abs_tol, rel_tol * max(abs(a), abs(b)))
        return type(left) is type(right) and bool(left == right)


EXACT = Compare()


def same_answer(compare: Compare, one: _Answer, other: _Answer) -> bool:
    """Whether two answers have the same files, and outputs that agree."""
    return one.files == other.files and compare.agree(one.output, other.output)


def _locate(value: Any, pointer: str) -> tuple[Any, Any]:
    """The container that holds what a pointer names, and its key there."""
    container: Any = [value]
    key: int | str = 0
    for token in pointer.split("/")[1:]:
        container = container[key]
        key = token.replace("~1", "/").replace("~0", "~")
        if isinstance(container, list) and token.isdecimal() and int(token) < len(container):
            key = int(token)
        elif not (isinstance(container, dict) and key in container):
            raise LookupError(pointer)
    return container, key


def _required(output: Any, pointer: str) -> Any:
    try:
        container, key = _locate(output, pointer)
    except LookupError:
        raise Invalid(f"the output has no {pointer}, which compare.only names") from None
    return container[key]


def _without(output: Any, pointers: list[str]) -> Any:
    output = copy.deepcopy(output)
    for pointer in pointers:
        with suppress(LookupError):
            container, key = _locate(output, pointer)
            if isinstance(container, dict):
                del container[key]
            else:
                container[key] = None  # removing it would shift what later pointers name
    return output


def _outside(value: Any, path: str, only: list[str]) -> list[str]:
    if path in only:
        return []
    if not any(pointer.startswith(f"{path}/") for pointer in only):
        return [path]
    children = value.items() if isinstance(value, dict) else enumerate(value)
    return [
        pointer
        for key, child in children
        for pointer in _outside(child, f"{path}/{_token(str(key))}", only)
    ]


def _token(key: str) -> str:
    return key.replace("~", "~0").replace("/", "~1")


def _folded(value: Any) -> Any:
    if isinstance(value, str):
        return " ".join(value.casefold().split())
    if isinstance(value, dict):
        return {key: _folded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_folded(item) for item in value]
    return value
