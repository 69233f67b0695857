"""The routes of `/api`."""

from bidproof_gateway.api import (
    campaigns,
    certification,
    consultations,
    decisions,
    events,
    files,
    market,
    notifications,
    submissions,
    tasks,
)

ROUTERS = [
    tasks.router,
    files.router,
    events.router,
    submissions.router,
    certification.router,
    market.router,
    campaigns.router,
    decisions.router,
    consultations.router,
    notifications.router,
]
