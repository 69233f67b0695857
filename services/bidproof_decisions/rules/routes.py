"""Which rule each command and message sets off, and what runs after every batch."""

from bidproof.decisions import requests
from bidproof.decisions.consultation import ClaimMessage, ReplyToMessage
from bidproof.market.approval_messages import ApprovalWanted, ApprovalWithdrawn
from bidproof.market.dispute_messages import Disputed, Erased, Undisputed
from bidproof.runtime.core import tokens
from bidproof.runtime.core.messages import Registered, TokenChanged
from bidproof.runtime.core.step import ADMINS, AGENTS, EVERYONE, Command, Rules, Step
from bidproof_decisions.rules import (
    approvals,
    bindings,
    consultations,
    definitions,
    disputes,
    facts,
    lifecycle,
    notifications,
    prune,
)
from bidproof_decisions.rules.access import ARBITERS, PEOPLE
from bidproof_decisions.rules.idempotency import guarded
from bidproof_decisions.state import DecisionsState


def _on_registered(state: DecisionsState, step: Step, registered: Registered) -> None:
    state.principals.put(registered.principal)


def _after_batch(state: DecisionsState, step: Step) -> None:
    consultations.tell_consultants(state, step)
    notifications.start_next(state, step)


RULES: Rules[DecisionsState] = Rules(
    commands={
        "create_decision": Command(requests.CreateDecision, definitions.on_create, PEOPLE),
        "patch_decision": Command(
            requests.PatchDecision, guarded("patch", definitions.patch), EVERYONE, consultation=True
        ),
        "respond": Command(requests.Respond, guarded("respond", lifecycle.respond), ARBITERS),
        "review_decision": Command(
            requests.ReviewDecision, guarded("review", lifecycle.review), ARBITERS
        ),
        "respond_and_accept": Command(
            requests.Respond, guarded("accept", lifecycle.respond_and_accept), ARBITERS
        ),
        "accept_leading": Command(requests.AcceptLeading, lifecycle.on_accept_leading, ARBITERS),
        "complete_decision": Command(
            requests.CompleteDecision, guarded("complete", lifecycle.complete), PEOPLE
        ),
        "archive_decision": Command(
            requests.ArchiveDecision, guarded("archive", lifecycle.archive), PEOPLE
        ),
        "bind": Command(requests.Bind, guarded("bind", bindings.bind), PEOPLE),
        "consultation_credential": Command(
            requests.IssueCredential, bindings.on_credential, PEOPLE
        ),
        "consult": Command(requests.Consult, consultations.on_consult, PEOPLE),
        "resolve_message": Command(requests.ResolveMessage, consultations.on_resolve, PEOPLE),
        "claim_message": Command(ClaimMessage, consultations.on_claim, AGENTS),
        "reply_message": Command(ReplyToMessage, consultations.on_reply, AGENTS),
        "request_facts": Command(
            requests.RequestFacts, facts.on_request, AGENTS | ADMINS, consultation=True
        ),
        "answer_facts": Command(requests.AnswerFacts, facts.on_answer, PEOPLE),
        "set_webhook": Command(requests.SetWebhook, notifications.on_set_webhook, ADMINS),
        "acknowledge_notification": Command(
            requests.AcknowledgeNotification, notifications.on_acknowledge, ADMINS
        ),
    },
    messages={
        Registered: _on_registered,
        TokenChanged: tokens.on_token,
        ApprovalWanted: approvals.on_wanted,
        ApprovalWithdrawn: approvals.on_withdrawn,
        Disputed: disputes.on_disputed,
        Erased: prune.on_erased,
        Undisputed: disputes.on_undisputed,
        notifications.Attempted: notifications.on_attempted,
    },
    on_resume=consultations.renew_claims,
    on_tick=consultations.doubt_silent_claims,
    after_batch=_after_batch,
)
