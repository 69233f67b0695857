"""Whether a fixed set of agents could ever get a task accepted."""

from collections.abc import Sequence

from bidproof.errors import Invalid
from bidproof.tasks import Terms
from bidproof_cli.targets.lineup import LocalAgent
from bidproof_cli.terminal import counted


def check_satisfiable(terms: Terms, agents: Sequence[LocalAgent]) -> None:
    """Raise the reason why a task on these terms would wait for ever.

    `min_score` is never one: local agents are registered with a score of 1.
    """
    capability = terms.capability
    able = [agent for agent in agents if capability in agent.prices]
    if not able:
        offered = ", ".join(sorted({name for agent in agents for name in agent.prices}))
        raise Invalid(f"no agent has a handler for {capability}; they offer {offered or 'nothing'}")

    able = [agent for agent in able if terms.pool is None or terms.pool in agent.pools]
    if not able:
        raise Invalid(f"no agent for {capability} is in the pool {terms.pool}. Leave the pool out")

    if terms.agent and terms.agent not in (names := [agent.name for agent in able]):
        raise Invalid(
            f"only {terms.agent} may win, but the agents for {capability} are {', '.join(names)}"
        )

    limit = terms.max_price
    if limit is not None:
        prices = {agent.name: agent.prices[capability] or 0 for agent in able}
        lowest = prices[terms.agent] if terms.agent else min(prices.values())
        if lowest > limit:
            raise Invalid(f"max_price is {limit}, but a run of {capability} costs {lowest}")
        able = [agent for agent in able if prices[agent.name] <= limit]

    owners = len({agent.owner for agent in able})
    checks = terms.verify.checks
    if owners < 1 + checks:
        within = "" if limit is None else f" within a max_price of {limit}"
        raise Invalid(
            f"{capability} needs {1 + checks} independent agents, one to execute and {checks} to "
            f"verify, but has only {counted(owners, 'owner')}{within}. "
            "Add agents with --copies or --agents, or ask for less with --verify"
        )
