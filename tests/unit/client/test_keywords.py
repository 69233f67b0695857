"""A method's keywords, as an editor shows them, are the fields of the model that checks them."""

import inspect
from types import SimpleNamespace
from typing import get_args, get_type_hints

import pytest

from bidproof import Client, Invalid, Task
from bidproof.campaigns.plan import OwnTurn, Plan
from bidproof.client.campaigns import Campaign
from bidproof.client.decisions import Decisions
from bidproof.client.submission import Submission
from bidproof.decisions import requests as decisions
from bidproof.protocol.requests import ListEvents, ListTasks
from bidproof.protocol.submissions import Limits

MODELS = {
    Client.submit: Task,
    Client.task_page: ListTasks,
    Client.event_page: ListEvents,
    Submission.limit: Limits,
    Campaign.create: Plan,
    Campaign.report_turn: OwnTurn,
    Decisions.create: decisions.CreateDecision,
    Decisions.page: decisions.ListDecisions,
    Decisions.all: decisions.ListDecisions,
    Decisions.patch: decisions.PatchDecision,
    Decisions.respond: decisions.Respond,
    Decisions.review: decisions.ReviewDecision,
    Decisions.respond_and_accept: decisions.Respond,
    Decisions.complete: decisions.CompleteDecision,
    Decisions.archive: decisions.ArchiveDecision,
    Decisions.bind: decisions.Bind,
    Decisions.bindings: decisions.ListBindings,
    Decisions.consult: decisions.Consult,
    Decisions.request_facts: decisions.RequestFacts,
    Decisions.notifications: decisions.ListNotifications,
}
# A model requires these, but the client makes them up if they are left out.
GENERATED = {"id", "idempotency_key", "client_key"}

each_method = pytest.mark.parametrize("method", MODELS, ids=lambda method: method.__qualname__)


def parameters(method):
    """The names before the `**`, and the TypedDict that it unpacks."""
    _self, *named, keywords = inspect.signature(method).parameters.values()
    (typed_dict,) = get_args(keywords.annotation)
    return {each.name for each in named}, typed_dict


@each_method
def test_a_method_shows_every_field_of_its_model_and_no_other(method):
    named, typed_dict = parameters(method)
    from_the_handle = {"id"} if method is Campaign.create else set()

    shown = named | set(get_type_hints(typed_dict))

    assert shown == set(MODELS[method].model_fields) - from_the_handle


@each_method
def test_a_keyword_is_shown_as_required_only_if_the_caller_must_give_it(method):
    named, typed_dict = parameters(method)
    required = {name for name, field in MODELS[method].model_fields.items() if field.is_required()}

    assert typed_dict.__required_keys__ == required - named - GENERATED


async def test_an_unknown_keyword_is_refused_as_invalid_before_anything_is_sent():
    client = Client(bus=SimpleNamespace(name="ada"), patience=0, name="ada", role="requester")

    with pytest.raises(Invalid, match="max_prize: unknown field"):
        await client.submit("word_count", {}, max_prize=3)
