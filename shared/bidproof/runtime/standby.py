"""What a replica does while another is active: it answers the queries that need no memory."""

import asyncio
import time
import uuid
from contextlib import suppress
from typing import Generic

import nats.errors
import structlog

from bidproof.common.logs import origin
from bidproof.errors import Unavailable
from bidproof.runtime.bus.query_group import (
    REPORT_SECONDS,
    TRUSTED_SECONDS,
    Invitation,
    Membership,
    StandingBy,
    release,
    reports_to,
)
from bidproof.runtime.bus.standby_requests import StandbyRequests
from bidproof.runtime.config import Config
from bidproof.runtime.core.step import S
from bidproof.runtime.definition import RowReader, Service
from bidproof.runtime.faults import is_outage
from bidproof.runtime.health.metrics import NO_DATABASE, Vitals
from bidproof.runtime.postgres.migrate import Pool
from bidproof.runtime.postgres.registry import Registry
from bidproof.runtime.postgres.storage import Rows
from bidproof.runtime.server_versions import check_nats
from bidproof.transport.bus import Bus

_OTHER_SCHEMA = "its release has another schema"
_OTHER_DATABASE = "the active replica holds no lock in its database"

log = structlog.get_logger()


async def stand_by(
    service: Service[S], config: Config, bus: Bus, vitals: Vitals, rows: Rows, spare: Pool
) -> None:
    """Until cancelled. Whatever goes wrong here, the replica can still take over."""
    if service.shared_queries:
        await _Standby(service, config, bus, vitals, rows, spare).run()


class _Standby(Generic[S]):
    def __init__(
        self, service: Service[S], config: Config, bus: Bus, vitals: Vitals, rows: Rows, spare: Pool
    ) -> None:
        self._service = service
        self._config = config
        self._bus = bus
        self._rows = rows
        self._id = uuid.uuid4().hex
        self._registry = Registry(rows, spare)
        queries, reader = service.shared_queries, RowReader(service.name, rows, bus, config)
        self._requests = StandbyRequests(self._id, queries, reader, self._registry, vitals)
        self._membership = Membership(bus, queries, self._requests.on_request, vitals)
        self._problem = ""
        # The backend of the active replica whose schema has been found to be this release's.
        self._matched = 0

    async def run(self) -> None:
        try:
            await self._requests.open()
            while True:
                before = (self._membership.group, self._problem)
                await self._membership.move_to(await self._report())
                if self._membership.group and not before[0]:
                    log.info("standby_answering", service=self._service.name)
                if before == (self._membership.group, self._problem):
                    await asyncio.sleep(REPORT_SECONDS)
        finally:
            self._requests.close()
            await self._membership.move_to("")
            with suppress(Unavailable, nats.errors.Error):
                leaving = StandingBy(id=self._id, is_leaving=True)
                await self._bus.publish(reports_to(self._service.name), leaving.to_json())

    async def _report(self) -> str:
        """The group that it may be a member of for a while longer, if any."""
        said = StandingBy(id=self._id, group=self._membership.group, problem=self._problem)
        subject, asked_at = reports_to(self._service.name), time.monotonic()
        try:
            invitation = await self._bus.ask(subject, said.to_json(), Invitation, TRUSTED_SECONDS)
        except Unavailable:
            return ""
        try:
            check_nats(self._bus)
            async with asyncio.timeout(TRUSTED_SECONDS):
                problem = await self._obstacle(invitation)
        except Exception as error:
            problem = NO_DATABASE if is_outage(error) else f"it failed with {origin(error)}"
        if problem and problem != self._problem:
            log.warning("standby_not_answering", service=self._service.name, reason=problem)
        self._problem = problem
        if problem or not invitation.group:
            return ""
        self._requests.accept(invitation, until=asked_at + TRUSTED_SECONDS)
        return invitation.group

    async def _obstacle(self, invitation: Invitation) -> str:
        if invitation.release != release():
            return f"it is of release {release()}, and the active replica of {invitation.release}"
        if not await self._registry.is_active(invitation.backend):
            return _OTHER_DATABASE
        if invitation.backend != self._matched:
            if not await self._rows.has_schema_of(self._service.package):
                return _OTHER_SCHEMA
            state = self._service.new_state(self._config, self._bus.credentials.deployment)
            await self._rows.learn_columns(self._service.package, state)
            self._matched = invitation.backend
        return ""
