"""Puts a result together from several answers. The verifier and the receipt checker both ask here.

The executor's answer comes first, and then the verifiers' in the order of the draw.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from bidproof.errors import BidproofError, TooLarge
from bidproof.protocol import consensus
from bidproof.protocol.compare import Compare, same_answer
from bidproof.protocol.fields import (
    LEAST_SHARE,
    ContestedField,
    FieldValue,
    Form,
    check_field_count,
    form_of,
    rebuilt,
    share_agreed,
)
from bidproof.protocol.files import FileRef
from bidproof.protocol.json_values import checked
from bidproof.protocol.pointers import ABSENT, child_pointer
from bidproof.protocol.schemas import Schema, check_output
from bidproof.protocol.selection import Selection
from bidproof.protocol.supported_parts import supported
from bidproof.protocol.tasks import Verify

T = TypeVar("T")

# Stands for an answer that was outvoted on the shape around a field, and so has no say in it.
_ELSEWHERE = Form("elsewhere")
_WORK = "assembly"


class Given(Protocol):
    @property
    def agent(self) -> str: ...

    @property
    def output(self) -> Any: ...

    @property
    def files(self) -> Mapping[str, FileRef]: ...


@dataclass
class FieldVote:
    # A contested field holds the value that most agents gave.
    output: Any = None
    files: Mapping[str, FileRef] = field(default_factory=dict)
    contested: list[ContestedField] = field(default_factory=list)
    needed_tie_break: bool = False
    # One more verifier could settle a contested field.
    is_open: bool = False

    @property
    def basis(self) -> str:
        return "majority" if self.needed_tie_break else "consensus"

    @property
    def is_wholly_contested(self) -> bool:
        return any(not each.pointer for each in self.contested)


def assembly_work(place: int, executors_work: str) -> str:
    """The work id under which an assembled output is stored among a task's answers."""
    return f"{_WORK}:{place}:{executors_work}"


def is_assembly(work: str) -> bool:
    return work.startswith(f"{_WORK}:")


def executors_work(work: str) -> str:
    return work.split(":", 2)[2] if is_assembly(work) else work


def vote_by_field(answers: Sequence[Given], verify: Verify, *, can_draw: bool) -> FieldVote:
    """`can_draw` is whether an owner is left who could be asked."""
    vote = _Election(answers, verify, can_draw, range(len(answers))).run()
    if not verify.compare.leaves_parts_out:
        return vote
    # An explanation should come from an agent that gave what it explains.
    shares = [share_agreed(verify.compare, vote.output, each.output) for each in answers]
    ranked = sorted(range(len(answers)), key=lambda place: -shares[place])
    best_first = [place for place in ranked if shares[place] > LEAST_SHARE] or ranked[:1]
    return _Election(answers, verify, can_draw, best_first).run()


def with_supported_parts(answers: Sequence[Given], compare: Compare, schema: Schema | None) -> Any:
    """The first output, but that each part which nobody voted on is as most agents gave it.

    Such a part is taken only from an answer that agrees on the rest.
    """
    outputs = {n: each.output for n, each in enumerate(answers) if _is_small(compare, each.output)}
    if 0 not in outputs:
        return answers[0].output
    agreeing = [n for n in outputs if same_answer(compare, answers[0], answers[n])]
    output = supported(compare.selection, outputs, agreeing)
    return outputs[0] if fault_of(output, schema) else output


def _is_small(compare: Compare, output: Any) -> bool:
    try:
        check_field_count(compare.selection, output)
    except TooLarge:
        return False
    return True


def fault_of(output: Any, schema: Schema | None) -> str | None:
    try:
        checked(output, "the output")
        check_output(schema, output)
    except BidproofError as error:
        return str(error)
    return None


class _Election:
    def __init__(
        self, answers: Sequence[Given], verify: Verify, can_draw: bool, best_first: Sequence[int]
    ) -> None:
        self._answers = answers
        self._verify = verify
        self._can_draw = can_draw
        self._best_first = best_first
        self._vote = FieldVote()
        self._judged: dict[tuple[tuple[int, ...], bool], consensus.Judgement] = {}

    def run(self) -> FieldVote:
        vote, files = self._vote, [each.files for each in self._answers]
        outputs = dict(enumerate(each.output for each in self._answers))
        vote.output = self._settle(self._verify.compare.selection, outputs, "")
        winner = self._elect(files, lambda one, other: one == other)
        vote.files = files[winner or 0]
        if winner is None:
            vote.contested = [ContestedField(pointer="", values=[])]
        return vote

    def _settle(self, selection: Selection, values: Mapping[int, Any], pointer: str) -> Any:
        """`values` are by the answer's place, of those that have a say here."""
        if selection.is_skipped:
            return supported(selection, values, self._best_of(values))
        places = range(len(self._answers))
        forms = [form_of(selection, values[n]) if n in values else _ELSEWHERE for n in places]
        if (winner := self._elect(forms, self._agree)) is None:
            return self._contest(pointer, values, forms)
        alike = {n: value for n, value in values.items() if self._agree(forms[winner], forms[n])}
        if not forms[winner].has_fields:
            return supported(selection, alike, _usual_spelling_first(forms[winner], alike, forms))
        return rebuilt(
            alike,
            list(alike),
            lambda key, parts: self._settle(selection.at(key), parts, child_pointer(pointer, key)),
        )

    def _best_of(self, values: Mapping[int, Any]) -> list[int]:
        return [place for place in self._best_first if place in values] or list(values)

    def _agree(self, one: Form, other: Form) -> bool:
        return one.agrees(other, self._verify.compare)

    def _elect(self, said: Sequence[T], agree: Callable[[T, T], bool]) -> int | None:
        """The first who gave the value that passes.

        Each value faces the usual rule as if its giver had won the task. As in a later round, the
        executor's answer counts only against it, and only when nobody is left to draw.
        """
        could_pass = False
        for place, value in enumerate(said):
            if value is _ELSEWHERE or any(agree(earlier, value) for earlier in said[:place]):
                continue
            voters = [other for n, other in enumerate(said) if n not in (0, place)]
            judged = self._judge(value, voters, agree, can_draw=True)
            if judged in ("draw", "tie") and not self._can_draw:
                voters += said[: bool(place)]
                judged = self._judge(value, voters, agree, can_draw=False)
            if judged in consensus.ACCEPTING:
                self._vote.needed_tie_break |= judged == "majority"
                return place
            could_pass |= judged == "draw"
        has_room = len(said) <= consensus.most_verifiers(self._verify)
        self._vote.is_open |= could_pass and has_room
        return None

    def _judge(
        self, value: T, voters: Sequence[T], agree: Callable[[T, T], bool], *, can_draw: bool
    ) -> consensus.Judgement:
        case = tuple(consensus.ballot_of_answers(value, voters, agree)), can_draw
        if case not in self._judged:
            self._judged[case] = consensus.judge(case[0], self._verify, can_draw=can_draw)
        return self._judged[case]

    def _contest(self, pointer: str, values: Mapping[int, Any], forms: Sequence[Form]) -> Any:
        """A person chooses among whole values, so a shape is not enough to make two alike."""
        camps: list[list[int]] = []
        for place, value in values.items():
            for camp in camps:
                is_alike = self._agree(forms[camp[0]], forms[place])
                if is_alike and (not forms[place].has_fields or values[camp[0]] == value):
                    camp.append(place)
                    break
            else:
                camps.append([place])
        camps.sort(key=len, reverse=True)
        given = [
            FieldValue(
                value=None if values[camp[0]] is ABSENT else values[camp[0]],
                is_absent=values[camp[0]] is ABSENT,
                agents=[self._answers[place].agent for place in camp],
            )
            for camp in camps
        ]
        self._vote.contested.append(ContestedField(pointer=pointer, values=given))
        return values[camps[0][0]]


def _usual_spelling_first(
    winner: Form, alike: Mapping[int, Any], forms: Sequence[Form]
) -> list[int]:
    """Values that agree may differ in the order of a list, or in letter case.

    With a tolerance, only the winner's own numbers are sure to be near all the others'.
    """

    def rank(n: int) -> tuple[bool, int]:
        return forms[n] != winner, -sum(alike[n] == other for other in alike.values())

    return sorted(alike, key=rank)
