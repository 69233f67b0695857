"""Counts outcomes as they pass, for the closing summary."""

from collections import Counter

from bidproof.batch.field_tally import FieldTally
from bidproof.common.text import counted, printable, shortened
from bidproof.protocol.reach import OUT_OF_REACH, reach_in
from bidproof.protocol.views import TaskView

# Messages may all differ, so only this many are told apart.
_MAX_CAUSES_KEPT = 1000
_MAX_CAUSES_SHOWN = 5


def basis_of(view: TaskView) -> str:
    """Why it was accepted, or else its status."""
    return view.basis if view.status == "accepted" and view.basis else view.status


class Tally:
    def __init__(self) -> None:
        self._statuses: Counter[str] = Counter()
        self._causes: Counter[str] = Counter()
        self._examples: dict[str, str] = {}
        self.by_basis: Counter[str] = Counter()
        self.fields = FieldTally()
        # The children of rows with `for_each`, by basis or else by status.
        self._children: Counter[str] = Counter()
        self._first_children: dict[str, str] = {}
        self._missed = 0
        self._first_miss = ""
        self._outvoted = 0
        self._flagged = 0
        self._contradictions = 0
        self._first_contradiction = ""
        # What the last dispute says of the confidence, which earlier ones knew less about.
        self._reach: str | None = None
        # The rows that wait for approval, and what the first of them says.
        self.held = 0
        self.first_held = ""
        self.auditing = 0
        self.unfinished = 0
        self.files = 0

    @property
    def count(self) -> int:
        return self._statuses.total()

    @property
    def disputed(self) -> int:
        """Rows, and children of rows."""
        return self._statuses["disputed"] + self._children["disputed"]

    @property
    def blocked(self) -> int:
        return self._statuses["blocked"]

    @property
    def statuses(self) -> dict[str, int]:
        return {status: count for status, count in self._statuses.items() if count}

    @property
    def not_accepted(self) -> int:
        return self.count - self._statuses["accepted"]

    def add(self, view: TaskView, place: str) -> None:
        self._statuses[view.status] += 1
        self.by_basis[basis_of(view)] += 1
        self.fields.add(view)
        if view.basis == "known" and view.agent == view.requester:
            self._missed += 1
            self._first_miss = self._first_miss or place
        elif view.basis == "known":
            self._outvoted += 1
        if view.children_by_basis:
            self._children.update(view.children_by_basis)
        for item, child in enumerate(view.children):
            if child.status in ("disputed", "failed"):
                where = f"{place}, item {item}, task {child.id}"
                self._first_children.setdefault(child.status, where)
        if view.awaits_approval:
            self.held += 1
            self.first_held = self.first_held or printable(f"{place}: {view.waiting}")
        self._flagged += view.flagged
        self.auditing += view.auditing
        self.unfinished += not view.settled
        self.files += len(view.output_files)
        if view.status == "accepted" or not view.settled:
            return
        cause, example = view.status, f"{place}, task {view.id}"
        if view.error:
            cause += f" ({view.error.failure_class})"
            if view.status == "disputed" and view.confidence:
                self._reach = reach_in(view.error.message)
            own_part = view.error.message.partition(f". {OUT_OF_REACH}")[0]
            message = f": {shortened(own_part, 400)}"
            # Such messages differ only in who disagreed with whom.
            if (view.status, view.error.failure_class) == ("disputed", "verification_rejected"):
                example += message
            else:
                cause += message
        if cause in self._causes or len(self._causes) < _MAX_CAUSES_KEPT:
            self._causes[cause] += 1
            self._examples.setdefault(cause, example)

    def add_contradiction(self, place: str) -> None:
        self._contradictions += 1
        self._first_contradiction = self._first_contradiction or place

    def summary(self) -> list[str]:
        accepted = f"{self._statuses['accepted']:,} of {counted(self.count, 'task')} accepted"
        if unverified := self.by_basis["unverified"]:
            accepted += f" ({unverified:,} unverified)"
        others = [f"{n:,} {status}" for status, n in self._statuses.items() if status != "accepted"]
        lines = [", ".join([accepted, *others])]
        shown = self._causes.most_common(_MAX_CAUSES_SHOWN)
        for cause, count in shown:
            lines.append(f"  {count:,} {cause}")
            lines.append(f"    {'first at' if count > 1 else 'at'} {self._examples[cause]}")
        if rest := self.not_accepted - self.unfinished - sum(count for _, count in shown):
            lines.append(f"  {rest:,} more, each with its `error` in the results")
        bases = [(b, n) for b, n in self.by_basis.most_common() if b not in self._statuses]
        if len(bases) > 1:
            lines.insert(1, "  by basis: " + ", ".join(f"{n:,} {basis}" for basis, n in bases))
        lines += self._of_children()
        lines += [self._reach] if self._reach else []
        lines += self.fields.facts().lines()
        lines += self._known_answers()
        doubts = {
            "still being audited (`auditing` in the results)": self.auditing,
            "built on a result that was corrected since (`flagged` in the results)": self._flagged,
            f"at odds with the known answer, first at {self._first_contradiction}": (
                self._contradictions
            ),
        }
        lines += [f"{counted(n, 'result')} {doubt}" for doubt, n in doubts.items() if n]
        return [printable(line) for line in lines]

    def _of_children(self) -> list[str]:
        if not self._children:
            return []
        parts = ", ".join(f"{n:,} {basis}" for basis, n in self._children.most_common())
        lines = [f"Of the {counted(self._children.total(), 'item')} under for_each: {parts}"]
        return lines + [f"  first {what} at {at}" for what, at in self._first_children.items()]

    def _known_answers(self) -> list[str]:
        lines = []
        if self._missed:
            lines.append(
                f"The agents missed {counted(self._missed, 'known answer')}, first at "
                f"{self._first_miss}. Yours stands there (basis `known`)"
            )
        if self._outvoted:
            lines.append(
                f"On {counted(self._outvoted, 'row')} the agent that gave your known answer was "
                "outvoted or alone. Yours stands there (basis `known`)"
            )
        return lines
