"""The bodies of the decisions service's verbs."""

from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import Field, model_validator

from bidproof.decisions import forms
from bidproof.decisions.definition import DecisionId, Definition, Form, Revision, Status, TaskName
from bidproof.decisions.views import NotificationStatus
from bidproof.decisions.webhooks import SECRET_PATTERN
from bidproof.protocol.base import Id
from bidproof.protocol.files import Sha256
from bidproof.protocol.limits import MAX_PAGE_ITEMS

Cursor = Annotated[int, Field(ge=0, lt=2**63)]


class OneDecision(Form):
    id: DecisionId


class CreateDecision(Definition, OneDecision):
    pass


class PatchDecision(forms.Patch, OneDecision):
    pass


class Respond(forms.Response, OneDecision):
    pass


class ReviewDecision(forms.Review, OneDecision):
    pass


class CompleteDecision(forms.Completion, OneDecision):
    pass


class ArchiveDecision(forms.ArchiveReceipt, OneDecision):
    pass


class Bind(forms.Binding, OneDecision):
    pass


class Consult(forms.Question, OneDecision):
    pass


class ResolveMessage(forms.Resolution, OneDecision):
    pass


class RequestFacts(forms.FactRequest, OneDecision):
    pass


class AnswerFacts(forms.FactAnswer, OneDecision):
    pass


class IssueCredential(forms.Lifetime, OneDecision):
    """Replaces the decision's earlier credential."""

    digest: Sha256


class AcceptLeading(Form):
    decisions: dict[DecisionId, Revision] = Field(
        min_length=1, max_length=MAX_PAGE_ITEMS, description="The expected revision of each"
    )
    idempotency_key: Id


class Paged(Form):
    cursor: Cursor | None = Field(None, description="The `next` of the page before")
    limit: int = Field(100, ge=1, le=MAX_PAGE_ITEMS)


class ListDecisions(Paged):
    status: Status | None = None
    attention: bool = Field(False, description="Only those `open` or `needs_reconsideration`")
    task_id: TaskName | None = None
    submission: Id | None = None
    oldest_first: bool = False


class AskDecisionHistory(Paged, OneDecision):
    pass


class ListBindings(Paged):
    pass


class ListNotifications(Paged):
    status: NotificationStatus | None = None
    decision_id: DecisionId | None = None


class AcknowledgeNotification(Form):
    """Ends the retries of one that has arrived by another way."""

    notification_id: Id


class AskDecisionState(Form):
    pass


class AskWebhook(Form):
    pass


class SetWebhook(Form):
    url: str | None = Field(pattern=r"^https?://[!-~]{1,2000}$", description="Null removes it")
    secret: str | None = Field(None, pattern=SECRET_PATTERN, description="`whsec_` and base64")

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if self.url is None:
            return self
        if not urlsplit(self.url).hostname or urlsplit(self.url).port == 0:
            raise ValueError("the url needs a host, and a port above 0")
        if self.secret is None:
            raise ValueError("a webhook needs a secret to sign with")
        return self
