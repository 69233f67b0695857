"""Decisions from Python."""

import uuid
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping, Sequence
from typing import Any, TypeVar, Unpack

from bidproof.client.fields import (
    ArchiveFields,
    BindingFields,
    CompletionFields,
    DecisionFields,
    DecisionQuery,
    MessageFields,
    NotificationQuery,
    PageQuery,
    PatchFields,
    QuestionFields,
    ResponseFields,
    ReviewFields,
)
from bidproof.decisions import requests, views, webhooks
from bidproof.decisions.forms import CREDENTIAL_SECONDS
from bidproof.decisions.views import Decision
from bidproof.protocol import tokens
from bidproof.protocol.base import Message
from bidproof.protocol.replies import Done

M = TypeVar("M", bound=Message)


class Decisions:
    """Questions for people to settle, such as a disputed task. Reach them as `client.decisions`.

    A decision starts `open`. A response makes it `pending_review`, and a review makes it `accepted`
    or `needs_reconsideration`. It may have a consultant: an agent that gives advice.

    A method that names a decision raises `NotFound` if there is none that you may see (an agent
    gets `Forbidden`). One that changes it raises `Conflict` if its status does not allow that, or
    if `expected_revision` is no longer its revision: `get` it again.

    A repeat with the same `idempotency_key` or `client_key` changes nothing, and the same key with
    other content raises `Conflict`. If you give no key, one is made for that call. Give your own to
    be safe across restarts of your program.
    """

    def __init__(self, send: Callable[..., Awaitable[Any]]) -> None:
        self._send = send

    async def create(self, **fields: Unpack[DecisionFields]) -> Decision:
        """Open a decision with a `title` and a `question`, and return it.

        The `id` is generated unless you give one; creating the same again then changes nothing.
        Raises `Conflict` if the id belongs to another question, and `NotFound` if `task_id` or
        `supersedes_id` names nothing that you may see.
        """
        form = {"id": _new_key(), **fields}
        return await self._ask("create_decision", requests.CreateDecision, Decision, form)

    async def get(self, id: str) -> Decision:
        """Return a decision as it is now, with its latest response and review."""
        return await self._ask("decision", requests.OneDecision, Decision, {"id": id})

    async def page(self, **query: Unpack[DecisionQuery]) -> views.DecisionPage:
        """Return one page of the decisions that match, newest first unless `oldest_first`.

        For the next page, pass the reply's `next` as `cursor`. It is None on the last page.
        """
        return await self._ask("decisions", requests.ListDecisions, views.DecisionPage, query)

    async def all(self, **query: Unpack[DecisionQuery]) -> AsyncGenerator[views.DecisionSummary]:
        """Yield a summary of every decision that matches. It takes the filters of `page`."""
        while True:
            page = await self.page(**query)
            for decision in page.decisions:
                yield decision
            if page.next is None:
                return
            query["cursor"] = page.next

    async def state(self) -> views.DecisionState:
        """Count the decisions that you may see by status, and their undelivered notifications."""
        return await self._ask("decision_state", requests.AskDecisionState, views.DecisionState, {})

    async def history(self, id: str) -> list[views.HistoryEntry]:
        """Return every version, response, review and other step of a decision, oldest first."""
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

    async def patch(self, id: str, **fields: Unpack[PatchFields]) -> Decision:
        """Change what a decision asks, with a `reason`, and return it at its next revision.

        A field that you leave out stays as it is. None clears `task_id` or `supersedes_id`. If it
        has a response, it goes to `needs_reconsideration`.

        Raises `Conflict` if it is a dispute that is settled, or whose options or task you would
        change; `NotFound` if `task_id` or `supersedes_id` is unknown; and `Forbidden` if a
        consultant changes more than the wording and the options.
        """
        return await self._write("patch_decision", requests.PatchDecision, id, fields)

    async def respond(self, id: str, **fields: Unpack[ResponseFields]) -> Decision:
        """As an arbiter or admin, answer a decision, and return it. It then waits for `review`.

        Give an `option_id`, a `text` or both. A dispute also takes the right `output`, or its
        contested `fields`, in place of an option.
        Raises `Invalid` if the option is unknown or the output fails its schema, and
        `TooLarge` if the output passes 1 MiB.
        """
        return await self._write("respond", requests.Respond, id, fields)

    async def review(self, id: str, **fields: Unpack[ReviewFields]) -> Decision:
        """As an arbiter or admin, accept the response or send it back, and return the decision.

        Accepting the response to a dispute settles its task. Raises `Conflict` if no response waits
        for review, `response_id` is not the latest, or you accept a text alone in a dispute.
        """
        return await self._write("review_decision", requests.ReviewDecision, id, fields)

    async def respond_and_accept(self, id: str, **fields: Unpack[ResponseFields]) -> Decision:
        """Do `respond` and an accepting `review` in one step, and return the decision.

        If either is refused, neither happens. Raises what they do, and `Conflict` if the decision
        has `requires_authorization`.
        """
        return await self._write("respond_and_accept", requests.Respond, id, fields)

    async def accept_leading(
        self, decisions: Mapping[str, int], *, idempotency_key: str | None = None
    ) -> views.LeadingAccepted:
        """As an arbiter or admin, settle up to 1,000 disputes, each by the answer that leads it.

        `decisions` maps each id to the revision that you read. One that cannot be settled raises
        nothing: the reply lists the `accepted`, and the `refused` with their reasons.
        """
        key = _new_key() if idempotency_key is None else idempotency_key
        fields = {"decisions": dict(decisions), "idempotency_key": key}
        return await self._ask(
            "accept_leading", requests.AcceptLeading, views.LeadingAccepted, fields
        )

    async def complete(self, id: str, **fields: Unpack[CompletionFields]) -> Decision:
        """Close a decision and its consultation with a `conclusion`, and return the decision.

        Raises `Conflict` if it is neither `accepted` nor `needs_reconsideration`, is a dispute that
        is not accepted, has no consultant, or has a message that still waits for its reply.
        """
        return await self._write("complete_decision", requests.CompleteDecision, id, fields)

    async def archive(self, id: str, **fields: Unpack[ArchiveFields]) -> Decision:
        """Record where a completed decision's thread is kept, and return the decision.

        Raises `Conflict` if it is not completed, `thread_id` is not its thread, or it was archived
        with other evidence.
        """
        return await self._write("archive_decision", requests.ArchiveDecision, id, fields)

    async def bind(self, id: str, **fields: Unpack[BindingFields]) -> Decision:
        """Give a decision its consultant and thread, for good, and return the decision.

        Raises `NotFound` if the consultant is not enrolled, and `Invalid` if it is not an agent.
        Raises `Conflict` if the decision is already bound otherwise, the thread serves another
        decision, or an agent of the consultant's owner worked on the decision's task.
        """
        return await self._write("bind", requests.Bind, id, fields)

    async def bindings(self, **query: Unpack[PageQuery]) -> views.BindingPage:
        """Return one page of the decisions' consultants and threads. Pass `next` as `cursor`."""
        return await self._ask("bindings", requests.ListBindings, views.BindingPage, query)

    async def consult(
        self, id: str, text: str, **fields: Unpack[QuestionFields]
    ) -> views.ThreadMessage:
        """Send the consultant a message, and return it at once. The reply comes in `consultation`.

        Raises `Conflict` if the decision has no consultant (see `bind`), and `TooLarge` if it has
        had 200 messages.
        """
        form = {"id": id, "text": text, "client_key": _new_key(), **fields}
        return await self._ask("consult", requests.Consult, views.ThreadMessage, form)

    async def consultation(self, id: str) -> views.Thread:
        """Return the messages to the consultant, its replies and its requests for facts."""
        return await self._ask("consultation", requests.OneDecision, views.Thread, {"id": id})

    async def resolve_message(self, id: str, message_id: str, action: str) -> views.ThreadMessage:
        """Deal with a message that the consultant has not answered, and return the message.

        `action` is `abandon` to give it up, or `retry` to send it again if it is `uncertain`: the
        consultant took it and then went silent. Raises `NotFound` if there is no such message, and
        `Conflict` if you retry one that is being answered or is completed.
        """
        fields = {"id": id, "message_id": message_id, "action": action}
        return await self._ask(
            "resolve_message", requests.ResolveMessage, views.ThreadMessage, fields
        )

    async def credential(self, id: str, *, seconds: float = CREDENTIAL_SECONDS) -> str:
        """Return a bearer token with which the consultant can work on this decision alone.

        It lasts `seconds`, and ends the decision's previous token. Raises `Conflict` if the
        decision has no consultant.
        """
        secret = tokens.new_secret(consultation=True)
        fields = {"id": id, "digest": tokens.digest(secret), "seconds": seconds}
        await self._ask("consultation_credential", requests.IssueCredential, Done, fields)
        return secret

    async def request_facts(
        self, id: str, question: str, **fields: Unpack[MessageFields]
    ) -> views.Fact:
        """As the consultant, ask the people a question. Returns the request, for `answer_facts`.

        Raises `Conflict` if the decision has no consultant, and `TooLarge` if it has had 100 such
        requests.
        """
        form = {"id": id, "question": question, "client_key": _new_key(), **fields}
        return await self._ask("request_facts", requests.RequestFacts, views.Fact, form)

    async def answer_facts(
        self, id: str, fact_id: str, answer: str, evidence: Sequence[str]
    ) -> views.Fact:
        """Answer a consultant's request for facts, and return it. The consultant gets a message.

        `evidence` needs at least one item. Raises `NotFound` if there is no such request, and
        `Conflict` if it already has another answer.
        """
        listed = [evidence] if isinstance(evidence, str) else list(evidence)
        fields = {"id": id, "fact_id": fact_id, "answer": answer, "evidence": listed}
        return await self._ask("answer_facts", requests.AnswerFacts, views.Fact, fields)

    async def notifications(self, **query: Unpack[NotificationQuery]) -> views.NotificationPage:
        """Return one page of notifications about decisions, newest first, with their delivery.

        For the next page, pass the reply's `next` as `cursor`.
        """
        return await self._ask(
            "notifications", requests.ListNotifications, views.NotificationPage, query
        )

    async def acknowledge(self, notification_id: str) -> None:
        """As an admin, mark a notification as delivered, so that it is not sent again.

        Raises `NotFound` if it is unknown, and `Conflict` if it was cancelled.
        """
        fields = {"notification_id": notification_id}
        await self._ask("acknowledge_notification", requests.AcknowledgeNotification, Done, fields)

    async def set_webhook(self, url: str | None, secret: str | None = None) -> str | None:
        """As an admin, have notifications posted to `url`. None stops them.

        Returns the secret that signs them, for `is_authentic`. One is made if you give none.
        """
        if url is not None and secret is None:
            secret = webhooks.new_secret()
        await self._ask("set_webhook", requests.SetWebhook, Done, {"url": url, "secret": secret})
        return secret

    async def webhook(self) -> str | None:
        """As an admin, return the URL that notifications are posted to, or None."""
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
