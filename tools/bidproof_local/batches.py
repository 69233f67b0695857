"""Does one batch in a local market of its own, as `run` does."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from bidproof.batch.batch import Batch
from bidproof.batch.bill import unfinished
from bidproof.batch.engine import Engine
from bidproof.batch.offers import Local
from bidproof.batch.reporter import Reporter
from bidproof.common.text import counted
from bidproof.transport.settings import DeploymentDir
from bidproof_local.agents.policy import check_satisfiable, price_remarks
from bidproof_local.agents.targets import Lineup
from bidproof_local.market import LocalMarket

# No other agent will ever join, so a long wait for a verifier is time lost.
VERIFY_DEFAULTS = {"wait": 30}


def check_lineup(batch: Batch, lineup: Lineup) -> list[str]:
    """Refuse a batch that these agents could never finish, and return what else to tell."""
    for terms in batch.demands:
        check_satisfiable(terms, lineup.agents)
    return [remark for terms in batch.demands for remark in price_remarks(terms, lineup.agents)]


@asynccontextmanager
async def prepared(
    batch: Batch, lineup: Lineup, reporter: Reporter
) -> AsyncIterator[tuple[LocalMarket, Engine]]:
    """Start the market, and yield it with an engine that is ready to `finish`.

    The agents join their pools only then, or they would begin on tasks that no row needs any more.
    """
    idle = [replace(agent, pools=[]) for agent in lineup.agents]
    async with LocalMarket.running(DeploymentDir.from_environment(), idle, reporter.say) as market:
        reporter.say(*lineup.remarks)
        engine = Engine(market.admin, batch, reporter)
        pools = {agent.name: agent.pools for agent in lineup.agents}
        await market.while_healthy(engine.prepare(Local(lineup.definition, pools)))
        own = {batch.submission, *engine.matches.unfinished}
        others = [view async for view in market.admin.submissions() if view.name not in own]
        if count := sum(unfinished(view.counts) for view in others):
            reporter.say(
                f"the market also holds {counted(count, 'unfinished task')} from before, which "
                "this run does not wait for or count; only the agents they were meant for do them"
            )
        for agent in lineup.agents:
            await market.enroll(agent)
        yield market, engine
