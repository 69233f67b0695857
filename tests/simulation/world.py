"""Joins services, agents and people over the network."""

import itertools
import json
from functools import cache
from importlib import import_module
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from bidproof.decisions.consultation import Consultation
from bidproof.protocol import subjects, work
from bidproof.protocol.credentials import Credentials
from bidproof.protocol.replies import Refusal
from bidproof.protocol.views import Notice
from bidproof.runtime.config import SERVICES, Config, ServiceFolder, Tuning
from bidproof.runtime.core.links import Confirm
from bidproof.transport.settings import DeploymentDir
from bidproof_deploy import deployment
from simulation.invariants import Invariants
from simulation.network import Network
from simulation.replica import Replica

_TOLD = {
    "announcement": work.Announcement,
    "award": work.Award,
    "verification": work.Verification,
    "cancel": work.Cancel,
    "notice": Notice,
    "consultation": Consultation,
}
_REPEAT_SECONDS = 1


@cache
def _secrets():
    """The keys that services read at each start. No rule's choice depends on them."""
    folder = TemporaryDirectory()
    home = DeploymentDir(Path(folder.name))
    deployment.init(home, port=4222)
    return folder, home, Credentials.read(home.admin_creds).deployment


def _as_told(kind, body):
    """Agents in other languages know no defaults, so work must be told with every field."""
    message = _TOLD[kind].from_json(body)
    if kind in ("announcement", "award", "verification", "notice"):
        assert json.loads(body).keys() == vars(message).keys()
    if kind in ("award", "verification"):
        assert json.loads(body)["announcement"].keys() == vars(message.announcement).keys()
    return message


class World:
    def __init__(self, seed, *, calm=False):
        self.random = Random(seed)
        self.network = Network(self.random)
        self.network.is_stormy, self.network.keeps_order = not calm, calm
        self.invariants = Invariants()
        self.agents = {}
        self.tuning = Tuning(
            heartbeat_seconds=1,
            lease_seconds=3,
            bid_window_seconds=0.5,
            backoff_seconds=0.2,
            lane_window=self.random.choice([1, 3, 2000]),
        )
        if calm:
            self.tuning = Tuning()
        self.sampler = (lambda trace, parent: True) if seed % 2 and not calm else None
        _, home, self.deployment = _secrets()
        self.replicas = {
            name: Replica(
                self,
                import_module(f"bidproof_{name}.service").SERVICE,
                Config("", "", ServiceFolder(home.of_service(name)), self.tuning),
            )
            for name in SERVICES
        }
        self.ledger = self.replicas["ledger"].database
        self.unanswered = {}
        self._tickets = itertools.count()

    def say(self, sender, verb, body, reply_to=""):
        for replica in self.replicas.values():
            if verb in replica.service.rules.commands:
                self.network.carry(replica.call, sender, verb, body, reply_to)

    def ask(self, sender, verb, body, then=lambda reply: None, cares=lambda: True):
        """Repeat a request until it is answered, as every client does."""
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        ticket = str(next(self._tickets))
        self.unanswered[ticket] = then

        def repeat():
            if ticket in self.unanswered and cares():
                self.say(sender, verb, body, ticket)
                self.network.after(_REPEAT_SECONDS, repeat)
            else:
                self.unanswered.pop(ticket, None)

        repeat()

    def enroll(self, name, role, owner, **registration):
        key = "U" + "".join(self.random.choices("ABCDEFGH", k=55))
        principal = {"name": name, "role": role, "owner": owner, "public_key": key}

        def enrolled(reply):
            # A request that is sent again may arrive after the agent's revocation.
            assert not isinstance(reply, Refusal) or reply.error.reason == "revoked", reply

        self.ask("admin", "enroll", principal | registration, then=enrolled)

    def speak(self, service, effects):
        carry = self.network.carry
        for parcel in effects.parcels:
            carry(self.replicas[parcel.peer].receive, service, parcel)
        for ticket, reply in effects.replies:
            carry(self.answer, ticket, reply)
        for subject, body in effects.step.published:
            match subject.removeprefix(f"{subjects.ROOT}.").split("."):
                case ["to", name, kind] if name in self.agents:
                    carry(self.agents[name].hear, kind, _as_told(kind, body))
                case ["internal", "confirm", peer, _]:
                    carry(self.replicas[peer].confirm, service, Confirm.from_json(body))

    def close(self):
        for replica in self.replicas.values():
            replica.database.close()

    def answer(self, ticket, reply):
        if then := self.unanswered.pop(ticket, None):
            then(reply)
