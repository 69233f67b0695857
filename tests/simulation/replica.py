"""One service: its real rules, prefetch and storage, in a loop that can crash and freeze."""

from types import SimpleNamespace
from unittest.mock import patch

from bidproof.errors import BidproofError
from bidproof.protocol.replies import Refusal
from bidproof.runtime.core.engine import (
    TICK_SECONDS,
    Confirmed,
    Engine,
    PeerMessage,
    PrincipalCommand,
    Tick,
)
from bidproof.runtime.core.step import Request
from simulation.database import Database, finish

_MOST_IDLE_STEPS = 2000


async def _in_this_thread(function, *arguments):
    return function(*arguments)


class Replica:
    def __init__(self, world, service, config):
        self.service = service
        self.database = Database(service.package)
        self._world = world
        self._network = world.network
        self._config = config
        self._crash_chance = world.random.choice([0, 0.002, 0.02])
        # A slow service makes large batches, in which more rules meet.
        self._slowness = world.random.choice([0.002, 0.05, 0.4])
        if not world.network.is_stormy:
            self._slowness = 0.02
        self._idle_steps = 0
        self._is_due = False
        self._load()
        self._tick()

    def call(self, sender, verb, body, reply_to):
        """A request reaches the desk, which knows only those whom the ledger has announced."""
        principal = self.state.principals.get(sender)
        if principal and principal.revoked:
            self._world.unanswered.pop(reply_to, None)  # it is cut off, and stops repeating
        elif principal:
            command = self.service.rules.commands[verb]
            request = Request(principal, command.model.from_json(body), body)
            arrival = PrincipalCommand(verb, request, reply_to)
            if command.prepare and self.service.name == "ledger":  # the others ask over the bus
                self._prepare(command, arrival)
            else:
                self._deliver(arrival)

    def query(self, sender, verb, body):
        request = Request(self.state.principals[sender], body)
        return finish(self.service.queries[verb].answer(self._reader(), request))

    def _prepare(self, command, arrival):
        """Other requests may come between the reading and the rule."""
        try:
            with patch("asyncio.to_thread", _in_this_thread):
                arrival.request.prepared = finish(command.prepare(self._reader(), arrival.request))
        except BidproofError as error:
            self._network.carry(self._world.answer, arrival.reply_to, Refusal.of(error))
        else:
            self._network.carry(self._deliver, arrival)

    def _reader(self):
        database = self.database
        return SimpleNamespace(state=self.state, storage=database.storage, fetch=database.fetch)

    def receive(self, peer, parcel):
        for number, line in enumerate(parcel.body.split(b"\n"), parcel.first):
            self._deliver(PeerMessage(peer, number, line))

    def confirm(self, peer, confirm):
        self._deliver(Confirmed(peer, confirm))

    def check_saved(self):
        unsaved = list(self.database.unsaved(self.state))
        assert not unsaved, f"the {self.service.name} changed but never put {unsaved}"

    def restart(self, downtime=0):
        self.check_saved()
        self._load(downtime)

    def _load(self, downtime=0):
        service = self.service
        self.state = service.new_state(self._config, self._world.deployment)
        finish(self.database.storage.load(self.state))
        self._stores = self.state.stores()
        self._engine = Engine(
            service.name,
            service.peers,
            service.rules,
            self.state,
            self._world.random,
            self._world.sampler,
        )
        self._waiting = []
        self._deaf_until = self._network.now + downtime

    def _tick(self):
        self._deliver(Tick())
        self._network.after(TICK_SECONDS, self._tick)

    def _deliver(self, arrival):
        if self._network.now >= self._deaf_until:
            self._waiting.append(arrival)
            self._wake()

    def _wake(self):
        if not self._is_due:
            self._is_due = True
            is_frozen = self._network.strikes(self._crash_chance / 2)
            longest = 5 if is_frozen else self._slowness
            self._network.after(self._world.random.uniform(0, longest), self.step)

    def step(self):
        self._is_due = False
        batch, self._waiting = self._waiting, []
        effects = self._commit(batch)
        crashes = self._network.strikes(self._crash_chance)
        if not (crashes and self._network.strikes(0.5)):  # else it dies between commit and speech
            self._world.speak(self.service.name, effects)
        if crashes:
            self.restart(downtime=self._world.random.choice([0, 0.5, 4]))
        elif self.state.has_background_work(self._network.now):
            self._idle_steps += 1
            assert self._idle_steps < _MOST_IDLE_STEPS, f"the {self.service.name} spins"
            self._wake()
        else:
            self._idle_steps = 0

    def _commit(self, batch):
        now, storage = self._network.now, self.database.storage
        if self.service.prefetch:
            contents = [
                arrival.request if isinstance(arrival, PrincipalCommand) else arrival.message
                for arrival in batch
                if isinstance(arrival, PrincipalCommand | PeerMessage)
            ]
            finish(self.service.prefetch(storage, self.state, contents, now))
        effects = self._engine.run(batch, now)
        self._world.invariants.sees(self.service.name, self.state, effects.step)
        finish(storage.save(self._stores))
        self.state.trim()
        return effects
