"""Counts, over a batch, how far the agents agree on each field and which parts nobody checked."""

from collections import Counter

from pydantic import Field

from bidproof.common.table import aligned
from bidproof.common.text import counted, shortened
from bidproof.protocol.base import Message
from bidproof.protocol.pointers import EVERY_ITEM
from bidproof.protocol.views import TaskView

# Agents choose the keys, so only this many are told apart.
_MOST_KEPT = 1000
_MOST_SHOWN = 12


class FieldAgreement(Message):
    rows: int
    agreement: float = Field(description="The share of answers that gave the result's value")
    contested: int = Field(description="Rows on which it waits for a person")


class FieldFacts(Message):
    agreement: dict[str, FieldAgreement] = Field(description="Under `by_field`; the worst first")
    unverified: dict[str, int] = Field(description="By pointer, the results that have it unchecked")

    def lines(self) -> list[str]:
        table = [
            (shortened(pointer, 60) or "(all)", f"{each.agreement:.1%}", f"{each.contested:,}")
            for pointer, each in list(self.agreement.items())[:_MOST_SHOWN]
        ]
        lines = [f"  {line}" for line in aligned([("FIELD", "AGREEMENT", "CONTESTED"), *table])]
        lines = lines if table else []
        if more := len(self.agreement) - len(table):
            lines.append(f"  and {counted(more, 'field')} with more agreement")
        if table:
            lines.append("  An agent's AGREED counts only its answers that match in every field")
        if self.unverified:
            parts = shortened(", ".join(self.unverified), 200)
            lines.append(f"Nobody voted on {parts} (`unverified` in the results)")
        return lines


class FieldTally:
    def __init__(self) -> None:
        self._rows: Counter[str] = Counter()
        self._shares: dict[str, float] = {}
        self._contested: Counter[str] = Counter()
        self._unverified: Counter[str] = Counter()

    def add(self, view: TaskView) -> None:
        if not (view.contested or view.field_agreement or view.unverified):
            return
        contested = set(map(_for_every_item, view.contested if view.status == "disputed" else ()))
        # A contested field that the best answer lacks, or has as a list, is named by itself.
        shares = dict.fromkeys(contested, 0.0) | view.field_agreement
        for pointer, share in shares.items():
            if pointer in self._rows or len(self._rows) < _MOST_KEPT:
                self._rows[pointer] += 1
                self._shares[pointer] = self._shares.get(pointer, 0) + share
                self._contested[pointer] += pointer in contested
        for pointer in view.unverified:
            if pointer in self._unverified or len(self._unverified) < _MOST_KEPT:
                self._unverified[pointer] += 1

    def facts(self) -> FieldFacts:
        agreement = {
            pointer: FieldAgreement(
                rows=rows,
                agreement=self._shares[pointer] / rows,
                contested=self._contested[pointer],
            )
            for pointer, rows in self._rows.items()
        }
        worst_first = sorted(agreement.items(), key=lambda p: (-p[1].contested, p[1].agreement))
        return FieldFacts(agreement=dict(worst_first), unverified=self._unverified)


def _for_every_item(pointer: str) -> str:
    return "/".join(EVERY_ITEM if key.isdecimal() else key for key in pointer.split("/"))
