"""The service's memory. Between batches it holds no decision, only what is under way."""

from operator import attrgetter
from typing import Any

from bidproof.decisions.views import HistoryEntry
from bidproof.runtime.config import Tuning
from bidproof.runtime.core.state import State
from bidproof.runtime.core.step import Step
from bidproof.runtime.core.tables import Journal, Table
from bidproof_decisions.rows import (
    Case,
    Erasure,
    FactRow,
    FirstAnswer,
    HistoryRow,
    MessageRow,
    NotificationRow,
    Webhook,
)

WEBHOOK = "notifications"
BY_NUMBER = attrgetter("number")


class DecisionsState(State):
    def __init__(self, tuning: Tuning, deployment: str) -> None:
        super().__init__(tuning, deployment)
        self.cases: Table[str, Case] = Table("decisions", Case, "id", resident=False)
        self.history = Journal("history", HistoryRow)
        self.erasures = Journal("erasures", Erasure)
        self.first_answers: Table[str, FirstAnswer] = Table(
            "first_answers", FirstAnswer, "key", resident=False
        )
        self.messages: Table[str, MessageRow] = Table("messages", MessageRow, "id", resident=False)
        self.facts: Table[str, FactRow] = Table("facts", FactRow, "id", resident=False)
        self.notifications: Table[str, NotificationRow] = Table(
            "notifications", NotificationRow, "id", resident=False
        )
        self.webhooks: Table[str, Webhook] = Table("webhooks", Webhook, "name")
        self.has_read_work = False
        self.last_case = 0
        self.last_notification = 0
        # Whether the database may hold a notification that could be started.
        self.outbox_stirred = True

    def add(self, step: Step, case: Case) -> Case:
        self.last_case = case.number
        self.update(step, case)
        return case

    def update(self, step: Step, case: Case, **changes: Any) -> None:
        case.change(**changes, updated_at=step.at)
        self.cases.put(case)

    def record(self, step: Step, case: Case, kind: str, by: str, data: dict[str, Any]) -> None:
        case.entries += 1
        entry = HistoryEntry(
            number=case.entries,
            kind=kind,
            revision=case.view.revision,
            by=by,
            at=step.at,
            data=data,
        )
        self.history.add(HistoryRow(case.id, case.entries, entry))
        self.cases.put(case)

    def thread_of(self, case: Case) -> list[MessageRow]:
        return sorted((m for m in self.messages.values() if m.decision == case.id), key=BY_NUMBER)

    def facts_of(self, case: Case) -> list[FactRow]:
        return sorted((f for f in self.facts.values() if f.decision == case.id), key=BY_NUMBER)

    def due_messages(self, now: float) -> list[MessageRow]:
        """Of each thread its first unfinished message, if that is to be told or has gone silent."""
        first: dict[str, MessageRow] = {}
        for message in sorted(self.messages.values(), key=BY_NUMBER):
            if message.status != "completed":
                first.setdefault(message.decision, message)
        return [m for m in first.values() if m.status != "uncertain" and m.due_at <= now]

    def in_flight(self) -> list[NotificationRow]:
        return [row for row in self.notifications.values() if row.status == "submitting"]

    def trim(self) -> None:
        self.cases.clear()
        self.first_answers.clear()
        self.facts.clear()
        for id in [m.id for m in self.messages.values() if m.status == "completed"]:
            del self.messages[id]
        for id in [n.id for n in self.notifications.values() if n.status != "submitting"]:
            del self.notifications[id]
