"""The desks that were used last."""

from fastapi import Request

from bidproof.client.client import Client
from bidproof.errors import Unavailable
from bidproof_gateway.certifying.desk import Desk

_MAX_DESKS = 64
_MAX_WORKING_PER_REQUESTER = 8


class Desks:
    def __init__(self) -> None:
        self._desks: dict[tuple[str, str, str], Desk] = {}

    def of(self, principal: str, prefix: str, name: str) -> Desk:
        key = (principal, prefix, name)
        desk = self._desks[key] = self._desks.pop(key, Desk(prefix, name))
        idle = [other for other, each in self._desks.items() if not each.is_working]
        for oldest in idle[:-_MAX_DESKS]:
            del self._desks[oldest]
        return desk

    def check_room_to_work(self, requester: str, desk: Desk) -> None:
        own = (each for (name, *_), each in self._desks.items() if name == requester)
        working = sum(each.is_working for each in own if each is not desk)
        if working >= _MAX_WORKING_PER_REQUESTER:
            raise Unavailable(f"references are reviewing {working} of your batches; wait for one")

    async def close(self) -> None:
        for desk in list(self._desks.values()):
            await desk.close()


def desks_of(request: Request) -> Desks:
    desks: Desks = request.app.state.desks
    return desks


async def desk_of(request: Request, client: Client, name: str) -> Desk:
    """An admin reaches another requester's batch as `requester/name`."""
    view = await client.submission(name).get()
    prefix = "" if view.requester == client.name else f"{view.requester}/"
    return desks_of(request).of(client.name, prefix, view.name)
