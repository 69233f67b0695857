"""Decisions from Python."""

import uuid
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping, Sequence
from typing import Any, TypeVar

from bidproof.decisions import requests, views, webhooks
from bidproof.decisions.forms import CREDENTIAL_SECONDS
from bidproof.decisions.views import Decision
from bidproof.protocol import tokens
from bidproof.protocol.base import Message
from bidproof.protocol.replies import Done

M = TypeVar("M", bound=Message)


class Decisions:
    """Is `Client.decisions`. `fields` are those of the form that a method names.

    An `idempotency_key` or `client_key` that is left out is made up, which covers the client's
    own repeats. Give one to be safe across restarts of your program.
    """

    def __init__(self, send: Callable[..., Awaitable[Any]]) -> None:
        self._send = send

    async def create(self, **fields: Any) -> Decision:
        """Open a decision from a `Definition` and, if you like, an `id`."""
        fields = {"id": _new_key(), **fields}
        return await self._ask("create_decision", requests.CreateDecision, Decision, fields)

    async def get(self, id: str) -> Decision:
        return await self._ask("decision", requests.OneDecision, Decision, {"id": id})

    async def page(self, **query: Any) -> views.DecisionPage:
        """One page, newest first. `query` is a `ListDecisions`."""
        return await self._ask("decisions", requests.ListDecisions, views.DecisionPage, query)

    async def all(self, **query: Any) -> AsyncGenerator[views.DecisionSummary]:
        """Every decision that matches, page after page."""
        while True:
            page = await self.page(**query)
            for decision in page.decisions:
                yield decision
            if page.next is None:
                return
            query["cursor"] = page.next

    async def state(self) -> views.DecisionState:
        return await self._ask("decision_state", requests.AskDecisionState, views.DecisionState, {})

    async def history(self, id: str) -> list[views.HistoryEntry]:
        entries: list[views.HistoryEntry] = []
        query: dict[str, Any] = {"id": id}
        while True:
            page = await self._ask(
                "decision_history", requests.AskDecisionHistory, views.DecisionHistory, query
            )
            entries += page.entries
            if page.next is None:
                return entries
            query["cursor"] = page.next

    async def patch(self, id: str, **fields: Any) -> Decision:
        """Change what is asked, with a `Patch`."""
        return await self._write("patch_decision", requests.PatchDecision, id, fields)

    async def respond(self, id: str, **fields: Any) -> Decision:
        """Give a `Response`, which then awaits its review."""
        return await self._write("respond", requests.Respond, id, fields)

    async def review(self, id: str, **fields: Any) -> Decision:
        """Accept the response or send it back, with a `Review`."""
        return await self._write("review_decision", requests.ReviewDecision, id, fields)

    async def respond_and_accept(self, id: str, **fields: Any) -> Decision:
        """Give a `Response` and accept it, or neither. Refused with `requires_authorization`."""
        return await self._write("respond_and_accept", requests.Respond, id, fields)

    async def accept_leading(
        self, decisions: Mapping[str, int], *, idempotency_key: str | None = None
    ) -> views.LeadingAccepted:
        """Settle disputes, given as ids with their expected revisions, by the leading answer."""
        key = _new_key() if idempotency_key is None else idempotency_key
        fields = {"decisions": dict(decisions), "idempotency_key": key}
        return await self._ask(
            "accept_leading", requests.AcceptLeading, views.LeadingAccepted, fields
        )

    async def complete(self, id: str, **fields: Any) -> Decision:
        """Close the decision and its consultation, with a `Completion`."""
        return await self._write("complete_decision", requests.CompleteDecision, id, fields)

    async def archive(self, id: str, **fields: Any) -> Decision:
        """Record the `ArchiveReceipt` of the bound thread."""
        return await self._write("archive_decision", requests.ArchiveDecision, id, fields)

    async def bind(self, id: str, **fields: Any) -> Decision:
        """Give the decision its consultant and thread for good, with a `Binding`."""
        return await self._write("bind", requests.Bind, id, fields)

    async def bindings(self, **query: Any) -> views.BindingPage:
        return await self._ask("bindings", requests.ListBindings, views.BindingPage, query)

    async def consult(self, id: str, text: str, **fields: Any) -> views.ThreadMessage:
        """Queue a `Question` for the consultant. Its reply appears in `consultation`."""
        fields = {"id": id, "text": text, "client_key": _new_key(), **fields}
        return await self._ask("consult", requests.Consult, views.ThreadMessage, fields)

    async def consultation(self, id: str) -> views.Thread:
        return await self._ask("consultation", requests.OneDecision, views.Thread, {"id": id})

    async def resolve_message(self, id: str, message_id: str, action: str) -> views.ThreadMessage:
        """`retry` a message that is `uncertain`, or `abandon` any that is unfinished."""
        fields = {"id": id, "message_id": message_id, "action": action}
        return await self._ask(
            "resolve_message", requests.ResolveMessage, views.ThreadMessage, fields
        )

    async def credential(self, id: str, *, seconds: float = CREDENTIAL_SECONDS) -> str:
        """A bearer token for the consultant, good for this decision alone. It ends the last one."""
        secret = tokens.new_secret(consultation=True)
        fields = {"id": id, "digest": tokens.digest(secret), "seconds": seconds}
        await self._ask("consultation_credential", requests.IssueCredential, Done, fields)
        return secret

    async def request_facts(self, id: str, question: str, **fields: Any) -> views.Fact:
        """As the consultant, ask the people for something, with a `FactRequest`."""
        fields = {"id": id, "question": question, "client_key": _new_key(), **fields}
        return await self._ask("request_facts", requests.RequestFacts, views.Fact, fields)

    async def answer_facts(
        self, id: str, fact_id: str, answer: str, evidence: Sequence[str]
    ) -> views.Fact:
        listed = [evidence] if isinstance(evidence, str) else list(evidence)
        fields = {"id": id, "fact_id": fact_id, "answer": answer, "evidence": listed}
        return await self._ask("answer_facts", requests.AnswerFacts, views.Fact, fields)

    async def notifications(self, **query: Any) -> views.NotificationPage:
        """One page of the outbox, newest first. `query` is a `ListNotifications`."""
        return await self._ask(
            "notifications", requests.ListNotifications, views.NotificationPage, query
        )

    async def acknowledge(self, notification_id: str) -> None:
        """As an admin, end the retries of a notification."""
        fields = {"notification_id": notification_id}
        await self._ask("acknowledge_notification", requests.AcknowledgeNotification, Done, fields)

    async def set_webhook(self, url: str | None, secret: str | None = None) -> str | None:
        """As an admin, post notifications to `url`, or nowhere. Returns the signing secret."""
        if url is not None and secret is None:
            secret = webhooks.new_secret()
        await self._ask("set_webhook", requests.SetWebhook, Done, {"url": url, "secret": secret})
        return secret

    async def webhook(self) -> str | None:
        return (await self._ask("webhook", requests.AskWebhook, views.WebhookView, {})).url

    async def _write(
        self, verb: str, model: type[Message], id: str, fields: Mapping[str, Any]
    ) -> Decision:
        fields = {"idempotency_key": _new_key(), **fields, "id": id}
        return await self._ask(verb, model, Decision, fields)

    async def _ask(
        self, verb: str, model: type[Message], reply: type[M], fields: Mapping[str, Any]
    ) -> M:
        answer: M = await self._send(verb, model.from_python(fields), reply)
        return answer


def _new_key() -> str:
    return uuid.uuid4().hex
