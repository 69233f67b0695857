"""The rules of decisions, by what sets each off."""

from bidproof.decisions import requests
from bidproof.decisions.consulting import ClaimMessage, ReplyToMessage
from bidproof.runtime import tokens
from bidproof.runtime.disputes import Disputed, Erased, Undisputed
from bidproof.runtime.internal import Registered, TokenChanged
from bidproof.runtime.rules import ADMINS, AGENTS, EVERYONE, Command, Rules, Step
from bidproof_decisions.rules import (
    binding,
    consulting,
    deciding,
    defining,
    disputes,
    erasing,
    facts,
    outbox,
)
from bidproof_decisions.rules.access import ARBITERS, PEOPLE
from bidproof_decisions.rules.docket import Docket
from bidproof_decisions.rules.writing import guarded


def _on_registered(docket: Docket, step: Step, registered: Registered) -> None:
    docket.principals.put(registered.principal)


def _after_batch(docket: Docket, step: Step) -> None:
    consulting.tell_consultants(docket, step)
    outbox.start_next(docket, step)


RULES: Rules[Docket] = Rules(
    commands={
        "create_decision": Command(requests.CreateDecision, defining.on_create, PEOPLE),
        "patch_decision": Command(
            requests.PatchDecision, guarded("patch", defining.patch), EVERYONE, consultation=True
        ),
        "respond": Command(requests.Respond, guarded("respond", deciding.respond), ARBITERS),
        "review_decision": Command(
            requests.ReviewDecision, guarded("review", deciding.review), ARBITERS
        ),
        "respond_and_accept": Command(
            requests.Respond, guarded("accept", deciding.respond_and_accept), ARBITERS
        ),
        "accept_leading": Command(requests.AcceptLeading, deciding.on_accept_leading, ARBITERS),
        "complete_decision": Command(
            requests.CompleteDecision, guarded("complete", deciding.complete), PEOPLE
        ),
        "archive_decision": Command(
            requests.ArchiveDecision, guarded("archive", deciding.archive), PEOPLE
        ),
        "bind": Command(requests.Bind, guarded("bind", binding.bind), PEOPLE),
        "consultation_credential": Command(requests.IssueCredential, binding.on_credential, PEOPLE),
        "consult": Command(requests.Consult, consulting.on_consult, PEOPLE),
        "resolve_message": Command(requests.ResolveMessage, consulting.on_resolve, PEOPLE),
        "claim_message": Command(ClaimMessage, consulting.on_claim, AGENTS),
        "reply_message": Command(ReplyToMessage, consulting.on_reply, AGENTS),
        "request_facts": Command(
            requests.RequestFacts, facts.on_request, AGENTS | ADMINS, consultation=True
        ),
        "answer_facts": Command(requests.AnswerFacts, facts.on_answer, PEOPLE),
        "set_webhook": Command(requests.SetWebhook, outbox.on_set_webhook, ADMINS),
        "acknowledge_notification": Command(
            requests.AcknowledgeNotification, outbox.on_acknowledge, ADMINS
        ),
    },
    messages={
        Registered: _on_registered,
        TokenChanged: tokens.on_token,
        Disputed: disputes.on_disputed,
        Erased: erasing.on_erased,
        Undisputed: disputes.on_undisputed,
        outbox.Attempted: outbox.on_attempted,
    },
    on_resume=consulting.renew_claims,
    on_tick=consulting.doubt_silent_claims,
    after_batch=_after_batch,
)
