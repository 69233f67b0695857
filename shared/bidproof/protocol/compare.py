"""When two outputs count as the same answer."""

from fractions import Fraction
from operator import not_
from typing import Annotated, Any, Protocol, Self

from pydantic import Field, model_validator

from bidproof.errors import Invalid
from bidproof.protocol.base import Id, StrictModel
from bidproof.protocol.json_values import canonical
from bidproof.protocol.limits import MAX_ID_CHARS
from bidproof.protocol.pointers import part_at
from bidproof.protocol.selection import Selection, select

Tolerance = Annotated[float, Field(ge=0, allow_inf_nan=False)]
# The empty pointer names the whole output.
_ListPointer = Annotated[str, Field(max_length=MAX_ID_CHARS, pattern=r"^[^\x00]*$")]


class _Answer(Protocol):
    @property
    def output(self) -> Any: ...

    @property
    def files(self) -> object: ...


class Compare(StrictModel):
    """Which parts of two outputs must match, and how closely. The default is all, exactly."""

    only: list[Id] = Field(default_factory=list, max_length=100)
    ignore: list[Id] = Field(default_factory=list, max_length=100)
    # This and `by_field` are left out unless they are set, as a client of 0.1.0 would refuse them.
    unordered: list[_ListPointer] = Field(default_factory=list, max_length=100, exclude_if=not_)
    abs_tol: Tolerance = 0
    rel_tol: Tolerance = 0
    fold_text: bool = False
    by_field: bool = Field(False, exclude_if=not_, description="Vote on each field by itself")

    @model_validator(mode="after")
    def _check_pointers(self) -> Self:
        if self.only and self.ignore:
            raise ValueError("give `only` or `ignore`, not both")
        for pointer in (*self.only, *self.ignore, *filter(None, self.unordered)):
            if not pointer.startswith("/"):
                raise ValueError(f"{pointer!r} is not a JSON pointer; write '/{pointer}'")
        return self

    @property
    def selection(self) -> Selection:
        # People write the whole output as "/" too, and a list has no key that this could name.
        unordered = tuple("" if pointer == "/" else pointer for pointer in self.unordered)
        return select(tuple(self.only), tuple(self.ignore), unordered, self.fold_text)

    @property
    def leaves_parts_out(self) -> bool:
        return bool(self.only or self.ignore)

    @property
    def takes_outputs_as_given(self) -> bool:
        return not (self.leaves_parts_out or self.unordered or self.fold_text)

    def compared_part(self, output: Any) -> Any:
        """The part of an output that is voted on. An output that lacks it is invalid."""
        if self.takes_outputs_as_given:
            return output
        reduced = self.selection.reduced(output)
        return [_required(reduced, pointer) for pointer in self.only] if self.only else reduced

    def agree(self, left: Any, right: Any) -> bool:
        left, right = self.compared_part(left), self.compared_part(right)
        if self.only:
            return all(map(self.match, left, right))
        return self.match(left, right)

    def unverified(self, output: Any) -> list[str]:
        """Pointers to the parts of an output that nobody voted on."""
        return list(dict.fromkeys(self.selection.skipped_parts(output)))

    def match(self, left: Any, right: Any) -> bool:
        """Of two parts that are reduced already."""
        if not (self.abs_tol or self.rel_tol):
            return canonical(left) == canonical(right)
        if isinstance(left, dict) and isinstance(right, dict):
            return left.keys() == right.keys() and all(self.match(left[k], right[k]) for k in left)
        if isinstance(left, list) and isinstance(right, list):
            return len(left) == len(right) and all(map(self.match, left, right))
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


def _required(output: Any, pointer: str) -> Any:
    try:
        return part_at(output, pointer)
    except LookupError:
        raise Invalid(f"the output has no {pointer}, which compare.only names") from None
