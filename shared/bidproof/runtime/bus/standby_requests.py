"""Where shared queries come in to a standby, which keeps no registry of its own.

NATS gives each piece of a message to any member of the group. So the pieces of a request are passed
to the member that its reply subject picks, and a read goes round until it finds the kept reply.
"""

import hmac
import time
import zlib
from collections.abc import Mapping
from functools import partial

from nats.aio.msg import Msg

from bidproof.errors import Unavailable
from bidproof.protocol import subjects
from bidproof.protocol.base import Message
from bidproof.protocol.principals import Principal
from bidproof.protocol.tokens import GATEWAY, TOKEN_HEADER, Token, digest
from bidproof.runtime.bus.answering import Answering, own_inbox
from bidproof.runtime.bus.query_group import Invitation
from bidproof.runtime.definition import RowReader, SharedQuery
from bidproof.runtime.health.metrics import Vitals
from bidproof.runtime.postgres.registry import Registry
from bidproof.transport.bus import PIECE_HEADER, READ_HEADER

# Any service may publish on an internal subject, and none may speak as a principal.
_SEAL_HEADER = "Bidproof-Seal"
_PASSED_HEADERS = (PIECE_HEADER, READ_HEADER, TOKEN_HEADER)


class StandbyRequests(Answering):
    def __init__(
        self,
        id: str,
        queries: Mapping[str, SharedQuery],
        reader: RowReader,
        registry: Registry,
        vitals: Vitals,
    ) -> None:
        super().__init__(reader, vitals)
        self._id = id
        self._queries = queries
        self._reader = reader
        self._registry = registry
        # Only the replicas of this service have its key.
        self._secret = reader.bus.credentials.key.sign_raw(_SEAL_HEADER.encode())
        self._members = [id]
        self._backend = 0
        self._trusted_until = 0.0

    async def open(self) -> None:
        await self._bus.subscribe(self._subject_of(self._id, "*", "*", "*"), self._on_passed)

    def accept(self, invitation: Invitation, until: float) -> None:
        self._members = sorted({*invitation.members, self._id})
        self._backend, self._trusted_until = invitation.backend, until
        self._unfinished.allows_overtaking = len(self._members) > 1

    async def on_request(self, message: Msg) -> None:
        await self._take(message, len(self._members) - 1)

    async def _on_passed(self, message: Msg) -> None:
        headers = message.headers or {}
        seal = self._seal(message.subject, message)
        if hmac.compare_digest(headers.get(_SEAL_HEADER, "").encode(), seal.encode()):
            await self._take(message, int(message.subject.split(".")[-3]))

    async def _take(self, message: Msg, passes_left: int) -> None:
        *_, name, verb = message.subject.split(".")
        reply_to, headers, members = (
            own_inbox(name, message.reply),
            message.headers or {},
            self._members,
        )
        # What waited while it was frozen has long been answered by another.
        if not reply_to or time.monotonic() > self._trusted_until:
            return
        try:
            if READ_HEADER in headers:
                if (piece := self._read(name, headers[READ_HEADER])) or not passes_left:
                    await self._bus.publish(reply_to, piece)
                else:
                    await self._pass(message, members[members.index(self._id) - 1], passes_left - 1)
                return
            owner = members[zlib.crc32(reply_to.encode()) % len(members)]
            if PIECE_HEADER in headers and passes_left and owner != self._id:
                await self._pass(message, owner, 0)
                return
            await self._begin(name, verb, message, reply_to)
        except Exception as error:
            await self._refuse(reply_to, self._explained(error))

    async def _begin(self, name: str, verb: str, message: Msg, reply_to: str) -> None:
        """A verb's requests come here one at a time, so all would wait behind a look-up.

        The limits therefore come first. Only a token has to be looked up to tell whose they are.
        """
        query = self._queries[verb]
        identify = partial(self._identify, name, query, verb, message)
        bearer = await identify() if name == GATEWAY else None
        principal = bearer[0].name if bearer else name
        if (body := self._join(query, verb, principal, message, reply_to)) is None:
            return

        async def answer() -> Message:
            sender, token = bearer or await identify()
            request = self._check(query, verb, sender, token, message, body)
            self._vitals.note_query(verb)
            return await query.answer(self._reader, request)

        self._start(principal, answer, reply_to)

    async def _identify(
        self, name: str, query: SharedQuery, verb: str, message: Msg
    ) -> tuple[Principal, Token | None]:
        """From the database each time, so that an enrolment or a revocation counts at once."""
        secret = (message.headers or {}).get(TOKEN_HEADER, "") if name == GATEWAY else None
        sender, tokens = await self._registry.look_up(
            name, None if secret is None else digest(secret), self._backend
        )
        token = None if secret is None else self._token(tokens, query, verb, message)
        if sender is None:
            raise Unavailable(f"the {self._vitals.service} has not heard of this principal")
        return sender, token

    async def _pass(self, message: Msg, member: str, passes_left: int) -> None:
        subject = self._subject_of(member, str(passes_left), *message.subject.split(".")[-2:])
        headers = _passed_headers(message) | {_SEAL_HEADER: self._seal(subject, message)}
        await self._bus.publish(subject, message.data, headers, message.reply)

    def _seal(self, subject: str, message: Msg) -> str:
        about = repr((subject, message.reply, _passed_headers(message))).encode()
        return hmac.digest(self._secret, b"%b\n%b" % (about, message.data), "sha256").hex()

    def _subject_of(self, member: str, *rest: str) -> str:
        return subjects.internal("passed", self._vitals.service, member, *rest)


def _passed_headers(message: Msg) -> dict[str, str]:
    headers = message.headers or {}
    return {name: headers[name] for name in _PASSED_HEADERS if name in headers}
