"""Whether a fixed set of agents could ever get a task accepted."""

from collections.abc import Sequence
from pathlib import Path

from bidproof.common.text import counted
from bidproof.errors import Invalid
from bidproof.market.prices import DEAREST_RATIO, dearest_ordinary
from bidproof.protocol.tasks import Terms
from bidproof_local.agents.targets import LocalAgent


def check_satisfiable(terms: Terms, agents: Sequence[LocalAgent]) -> None:
    """Raise the reason why a task on these terms would wait for ever."""
    executors = {agent.owner for agent in _executors(terms, agents)}
    if terms.verify.method == "none":
        return
    verifiers = {agent.owner for agent in agents if _can_verify(terms, agent)}
    # Nobody is trusted at first, so even under `confidence` a result needs a second opinion.
    needed = 1 if terms.verify.confidence else terms.verify.min_verifiers
    most = max(len(verifiers - {executor}) for executor in executors)
    if most >= needed:
        return

    capability, limit = terms.capability, terms.max_price
    within = "" if limit is None else f" within a max_price of {limit}"
    advice = _advice(terms, agents, most)
    if not terms.verify.reviews:
        raise Invalid(
            f"{capability} needs {1 + needed} independent agents, one to execute and {needed} to "
            f"verify, but has only {counted(1 + most, 'owner')}{within}. {advice}"
        )
    able = "both a handler and a reviewer" if terms.verify.recomputes else "a reviewer"
    raise Invalid(
        f"{capability} needs {counted(needed, 'owner')} with {able} besides the executor's, "
        f"but has {most}{within}. {advice}"
    )


def price_remarks(terms: Terms, agents: Sequence[LocalAgent]) -> list[str]:
    """Names the agents that ask more than the market pays without a `max_price`."""
    agents = [agent for agent in agents if agent.name != terms.reference]
    prices = [(a, p) for a in agents if (p := a.prices.get(terms.capability)) is not None]
    most = dearest_ordinary((agent.owner, price) for agent, price in prices)
    return [
        f"{agent.name} asks {price:,} for {terms.capability}, over {DEAREST_RATIO} times the usual "
        f"price, so it only checks, and is paid {most:,}. --max-price {price} pays it in full"
        for agent, price in prices
        if price > most and terms.max_price is None
    ]


def _advice(terms: Terms, agents: Sequence[LocalAgent], verifiers: int) -> str:
    """The two ways out: more agents, or the terms that these can meet."""
    files = [agent.target for agent in agents if isinstance(agent.target, Path)]
    if len(files) < len(agents) or any(file.suffix == ".py" for file in files):
        more = "Add agents with --copies or --agents"
    else:
        more = "Add agents of other owners to the TOML file"
    if verifiers:
        less = f'"min_verifiers": {verifiers}'
        return f"{more}, or put {less} in --verify"
    if not terms.verify.reviews and any(terms.capability in a.review_prices for a in agents):
        return f"""{more}, or use your reviewers with --verify '{{"method": "review"}}'"""
    return f"""{more}, or accept results unchecked with --verify '{{"method": "none"}}'"""


def _executors(terms: Terms, agents: Sequence[LocalAgent]) -> list[LocalAgent]:
    capability = terms.capability
    able = [agent for agent in agents if capability in agent.prices]
    if not able:
        offered = ", ".join(sorted({name for agent in agents for name in agent.prices}))
        raise Invalid(f"no agent has a handler for {capability}; they offer {offered or 'nothing'}")

    if terms.reference not in (None, *(agent.name for agent in able)):
        names = ", ".join(agent.name for agent in able)
        raise Invalid(
            f"--reference is {terms.reference}, but the agents for {capability} are {names}"
        )
    if [agent.name for agent in able] == [terms.reference]:
        raise Invalid(f"{terms.reference} only reviews, so {capability} needs other agents too")

    able = [agent for agent in able if _in_pool(terms, agent)]
    if not able:
        raise Invalid(f"no agent for {capability} is in the pool {terms.pool}. Leave the pool out")

    names = ", ".join(agent.name for agent in able)
    able = [agent for agent in able if terms.agent in (None, agent.name)]
    if not able:
        raise Invalid(f"only {terms.agent} may win, but the agents for {capability} are {names}")

    best = max(agent.score(capability) for agent in able)
    able = [agent for agent in able if agent.score(capability) >= terms.min_score]
    if not able:
        raise Invalid(
            f"min_score is {terms.min_score:g}, but the best score for {capability} is {best:g}"
        )

    lowest = min(agent.prices[capability] or 0 for agent in able)
    able = [agent for agent in able if _affordable(terms, agent.prices[capability])]
    if not able:
        raise Invalid(f"max_price is {terms.max_price}, but a run of {capability} costs {lowest}")
    return able


def _can_verify(terms: Terms, agent: LocalAgent) -> bool:
    """In `both`, one agent recomputes and then reviews."""
    offers = [agent.prices] * terms.verify.recomputes + [agent.review_prices] * terms.verify.reviews
    return _in_pool(terms, agent) and all(
        terms.capability in prices and _affordable(terms, prices[terms.capability])
        for prices in offers
    )


def _in_pool(terms: Terms, agent: LocalAgent) -> bool:
    return agent.name != terms.reference and (terms.pool is None or terms.pool in agent.pools)


def _affordable(terms: Terms, price: int | None) -> bool:
    return terms.max_price is None or (price or 0) <= terms.max_price
