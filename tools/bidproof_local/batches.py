"""Does one batch with a given set of agents: in a market of their own, or in that of `dev`."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace

from bidproof.batch.batch import Batch
from bidproof.batch.bill import unfinished
from bidproof.batch.engine import Engine
from bidproof.batch.offers import Local
from bidproof.batch.reporter import Reporter
from bidproof.common.text import counted
from bidproof.errors import BidproofError, Invalid
from bidproof.transport.settings import DeploymentDir
from bidproof_local.agents.policy import check_satisfiable, price_remarks
from bidproof_local.agents.targets import Lineup
from bidproof_local.forks.servers import ForkServers
from bidproof_local.market import LocalMarket
from bidproof_local.sharing import Residents

# No other agent will ever join, so a long wait for a verifier is time lost.
VERIFY_DEFAULTS = {"wait": 30}
_PARTING_SECONDS = 5


def check_lineup(batch: Batch, lineup: Lineup) -> list[str]:
    """Refuse a batch that these agents could never finish, and return what else to tell."""
    for terms in batch.demands:
        check_satisfiable(terms, lineup.agents)
    return [remark for terms in batch.demands for remark in price_remarks(terms, lineup.agents)]


@asynccontextmanager
async def prepared(
    batch: Batch, lineup: Lineup, reporter: Reporter, forks: ForkServers | None = None
) -> AsyncIterator[tuple[LocalMarket, Engine]]:
    """Start the market, and yield it with an engine that is ready to `finish`.

    The agents join their pools only then, or they would begin on tasks that no row needs any more.
    """
    idle = [replace(agent, pools=[]) for agent in lineup.agents]
    home = DeploymentDir.from_environment()
    async with LocalMarket.running(home, idle, reporter.say, forks) as market:
        reporter.say(*lineup.remarks)
        engine = Engine(market.admin, batch, reporter)
        pools = {agent.name: agent.pools for agent in lineup.agents}
        await market.while_healthy(engine.prepare(Local(pools)))
        own = {batch.submission, *engine.matches.unfinished}
        others = [view async for view in market.admin.submissions() if view.name not in own]
        if count := sum(unfinished(view.counts) for view in others):
            reporter.say(
                f"the market also holds {counted(count, 'unfinished task')} from before, which "
                "this run does not wait for or count; only the agents they were meant for do them"
            )
        await market.enroll_all(lineup.agents)
        yield market, engine


@asynccontextmanager
async def prepared_as_guest(
    batch: Batch, lineup: Lineup, residents: Residents, reporter: Reporter
) -> AsyncIterator[tuple[LocalMarket, Engine]]:
    """As `prepared`, in the market that `dev` runs. Agents that it runs already are borrowed."""
    borrowed = [agent for agent in lineup.agents if agent.name in residents.agents]
    guests = [agent for agent in lineup.agents if agent.name not in residents.agents]
    _check_pools(batch, lineup, residents)
    idle = [replace(agent, pools=[]) for agent in guests]
    async with LocalMarket.joined(DeploymentDir.from_environment(), idle, reporter.say) as market:
        reporter.say("using the market that `bidproof dev` runs", *lineup.remarks)
        engine = Engine(market.admin, batch, reporter)
        pools = {agent.name: agent.pools for agent in lineup.agents}
        guests_for = {agent.in_place_of: agent.name for agent in guests if agent.in_place_of}
        await market.while_healthy(engine.prepare(Local(pools, guests_for)))
        try:
            for agent in guests:
                await market.enroll(agent)
            for agent in borrowed:
                both = sorted({*residents.agents[agent.name].pools, *agent.pools})
                await market.enroll(replace(agent, pools=both))
            yield market, engine
        finally:
            with suppress(BidproofError, TimeoutError):  # `dev` enrols them anew as it starts
                async with asyncio.timeout(_PARTING_SECONDS):
                    for agent in borrowed:
                        await market.enroll(
                            replace(agent, pools=residents.agents[agent.name].pools)
                        )


def _check_pools(batch: Batch, lineup: Lineup, residents: Residents) -> None:
    """Only a pool keeps the other agents of `dev` from the tasks."""
    wanted = {terms.pool for terms in batch.demands} - {lineup.pool}
    ours = {agent.name for agent in lineup.agents}
    for name, resident in residents.agents.items():
        if name not in ours and (shared := wanted & {None, *resident.pools}):
            raise Invalid(
                f"{name}, which `bidproof dev` runs, would also do the tasks of the pool "
                f"{shared.pop()}. Leave the pool out, or stop `bidproof dev`"
            )
