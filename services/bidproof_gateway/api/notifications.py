"""The outbox of notifications, and the webhook that they go to."""

from typing import Annotated

from fastapi import Query
from pydantic import Field

from bidproof.decisions import views
from bidproof.decisions.definition import Form
from bidproof_gateway.api.router import Paged, Segment, api_router
from bidproof_gateway.auth import Caller

router = api_router("notifications")


class NotificationQuery(Paged):
    status: views.NotificationStatus | None = None
    decision_id: str | None = None


class Webhook(Form):
    url: str | None = Field(description="Null removes it")
    secret: str | None = Field(None, description="That signs each post. Made up if left out")


@router.get("/notifications")
async def list_notifications(
    caller: Caller, query: Annotated[NotificationQuery, Query()]
) -> views.NotificationPage:
    return await caller.decisions.notifications(**query.model_dump())


@router.post("/notifications/{id}/acknowledge", status_code=204)
async def acknowledge_notification(caller: Caller, id: Segment) -> None:
    """End the retries of one that has arrived by another way."""
    await caller.decisions.acknowledge(id)


@router.get("/webhook")
async def get_webhook(caller: Caller) -> views.WebhookView:
    return views.WebhookView(url=await caller.decisions.webhook())


@router.put("/webhook")
async def set_webhook(caller: Caller, webhook: Webhook) -> Webhook:
    secret = await caller.decisions.set_webhook(webhook.url, webhook.secret)
    return Webhook(url=webhook.url, secret=secret)
