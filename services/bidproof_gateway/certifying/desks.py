"""The desks that were used last."""

from collections import OrderedDict

from fastapi import Request

from bidproof.client.client import Client
from bidproof.errors import Forbidden
from bidproof_gateway.certifying.desk import Desk

_MAX_DESKS = 64


class Desks:
    def __init__(self) -> None:
        self._desks: OrderedDict[tuple[str, str], Desk] = OrderedDict()

    def of(self, requester: str, submission: str) -> Desk:
        key = (requester, submission)
        desk = self._desks[key] = self._desks.pop(key, None) or Desk(submission)
        if len(self._desks) > _MAX_DESKS:
            self._desks.popitem(last=False)
        return desk


async def own_batch(client: Client, name: str) -> str:
    """Its plain name. An admin can see other requesters' batches, but cannot certify them."""
    view = await client.submission(name).get()
    if view.requester != client.name:
        raise Forbidden(f"only {view.requester} can measure the accuracy of {view.name!r}")
    return view.name


async def desk_of(request: Request, client: Client, name: str) -> Desk:
    desks: Desks = request.app.state.desks
    return desks.of(client.name, await own_batch(client, name))
