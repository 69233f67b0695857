"""Submits work throughout a run, and notes all that it is told."""

import asyncio
import itertools
from contextlib import aclosing, asynccontextmanager, suppress
from random import Random

import httpx2 as httpx
from chaos.answers import CAPABILITY
from chaos.checker import REQUESTER, Books, Told

from bidproof import BidproofError
from bidproof.common.asyncio_tasks import end
from bidproof.protocol import subjects
from bidproof.protocol.credentials import Credentials
from bidproof.protocol.limits import MAX_PAGE_ITEMS
from bidproof.protocol.tasks import FINAL
from bidproof.protocol.views import Event
from bidproof.transport.bus import Bus

_FAMILY_TASKS = 5
_MOST_OPEN_FAMILIES = 30
_CANCELLED_SHARE = 0.1
_CANCEL_AFTER_SECONDS = 0.3
_HTTP_SECONDS = 2
_JOB_SECONDS = (0, 0, 0.05, 0.2, 0.8)


def _task(id, seconds=0, **terms):
    return {
        "id": id,
        "capability": CAPABILITY,
        "input": {"text": id, "seconds": seconds},
        "max_rounds": 100,  # each fault may cost it one
        "verify": {"on_dispute": "fail"},
        **terms,
    }


class Requester:
    def __init__(self, client, http, gateway_urls, seed):
        self.told = Told()
        self._client = client
        self._http = http
        self._gateway_urls = itertools.cycle(gateway_urls)
        self._random = Random(seed)
        self._probes = itertools.count()
        self._open = set()
        self._finishing = False

    @classmethod
    @asynccontextmanager
    async def working(cls, rig, seed, tasks_per_second):
        client, creds = await rig.add_client(REQUESTER)
        bearing = {"Authorization": f"Bearer {await client.tokens.issue()}"}
        http = httpx.AsyncClient(headers=bearing, timeout=_HTTP_SECONDS, trust_env=False)
        requester = cls(client, http, rig.gateway_urls, seed)
        bus = Bus(rig.nats_url, Credentials.read(creds))
        await bus.open(patience=30)
        for status in FINAL:
            await bus.subscribe(subjects.events_of(REQUESTER, status), requester._on_ending)
        requester._feeding = asyncio.create_task(requester._feed(tasks_per_second))
        try:
            yield requester
        finally:
            await end(requester._feeding, *requester._open)
            await http.aclose()
            await bus.close()

    async def probe(self):
        """Return once a task that did not exist before has ended, and decisions answers."""
        id = f"probe-{next(self._probes)}"
        await self._submit([_task(id, priority=1)])
        await self._follow(id)
        await self._client.decisions.page(limit=1)

    async def keep_checkpoint(self):
        self.told.checkpoints.append(await self._client.log.checkpoint())

    async def finish(self, patience):
        """Submit no more, and wait for the rest. What does not end is the checker's to report."""
        self._finishing = True
        with suppress(TimeoutError):
            async with asyncio.timeout(patience):
                await self._feeding
                await asyncio.gather(*self._open)

    async def read_books(self, admin):
        client, tasks, events = self._client, {}, []
        ids = list(self.told.acknowledged)
        while ids:
            reply = await client.look_up(ids[:MAX_PAGE_ITEMS])
            tasks |= reply.tasks
            ids = reply.left_out + ids[MAX_PAGE_ITEMS:]
        while page := await client.event_page(after=events[-1].cursor if events else 0):
            events += page
        async with aclosing(admin.log.acceptances()) as acceptances:
            logged = [acceptance.id async for acceptance in acceptances]
        return Books(
            tasks=tasks,
            endings=[event for event in events if event.type in FINAL],
            logged=logged,
            balances={account.name: account.balance for account in await admin.accounts()},
            findings=list(map(str, (await admin.log.audit()).findings)),
            extended={c for c in self.told.checkpoints if await _extends(admin, c)},
        )

    async def _feed(self, tasks_per_second):
        for number in itertools.count():
            if self._finishing:
                return
            family = self._family(number)
            is_doomed = self._random.random() < _CANCELLED_SHARE
            doomed = self._random.choice(family)["id"] if is_doomed else None
            self._spawn(self._see_through(family, doomed, over_http=number % 2 == 1))
            await asyncio.sleep(_FAMILY_TASKS / tasks_per_second)
            while len(self._open) >= _MOST_OPEN_FAMILIES:
                await asyncio.wait(self._open, return_when=asyncio.FIRST_COMPLETED)

    async def _see_through(self, family, doomed, over_http):
        try:
            await self._submit(family, over_http)
        except BidproofError as refusal:
            self.told.refusals.append(str(refusal))
            return
        cancelling = [self._cancel(doomed)] if doomed else []
        await asyncio.gather(*(self._follow(task["id"]) for task in family), *cancelling)

    def _family(self, number):
        """Tasks of which each needs up to two earlier ones."""
        random, ids = self._random, [f"task-{number}-{n}" for n in range(_FAMILY_TASKS)]
        return [
            _task(
                id,
                random.choice(_JOB_SECONDS),
                needs=random.sample(ids[:place], random.randint(0, min(place, 2))),
            )
            for place, id in enumerate(ids)
        ]

    async def _submit(self, tasks, over_http=False):
        """What a gateway does not acknowledge is sent again over the bus."""
        if not (over_http and await self._post(tasks)):
            await self._client.submit_many(tasks)
        self.told.acknowledged |= {task["id"]: task for task in tasks}

    async def _post(self, tasks):
        url = f"{next(self._gateway_urls)}/api/batches"
        with suppress(httpx.TransportError):
            if (await self._http.post(url, json={"tasks": tasks})).is_success:
                self.told.acknowledged_over_http += len(tasks)
                return True
        return False

    async def _follow(self, id):
        try:
            task = await self._client.wait(id)
        except BidproofError as error:
            self.told.endings.append((id, f"refused as {error.code}"))
        else:
            self.told.endings.append((id, task.status))
            self.told.outputs[id] = task.output

    async def _cancel(self, id):
        await asyncio.sleep(_CANCEL_AFTER_SECONDS)
        self.told.asked_to_cancel.add(id)
        with suppress(BidproofError):  # if the task is lost, the checker says so
            self.told.endings.append((id, (await self._client.cancel(id)).status))

    async def _on_ending(self, message):
        self.told.announced.append(Event.from_json(message.data))

    def _spawn(self, work):
        task = asyncio.create_task(work)
        self._open.add(task)
        task.add_done_callback(self._open.discard)


async def _extends(admin, checkpoint):
    with suppress(BidproofError):  # a log that is shorter than the checkpoint refuses
        return await admin.log.extends(checkpoint)
    return False
