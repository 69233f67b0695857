"""The routes of `/api`."""

from bidproof_gateway.api import events, files, market, tasks

ROUTERS = [module.router for module in (tasks, files, events, market)]
