"""Shortcuts for the tests of decisions."""

from bidproof_testing.market import until

OPTIONS = [{"id": "now", "label": "Ship now"}, {"id": "later", "label": "Wait a week"}]
PLAN = {"title": "Release", "question": "When do we ship?", "options": OPTIONS}
FIRST = {"expected_revision": 1}


async def accepted_and_bound(market, id="plan", consultant="raw"):
    decisions = market.client.decisions
    await decisions.create(id=id, **PLAN)
    await decisions.bind(id, consultant=consultant, thread_id=f"thread-{id}", **FIRST)
    return await decisions.respond_and_accept(id, option_id="now", **FIRST)


async def restart(market):
    await market.kill_service("decisions")
    market.start_service("decisions")


async def reaches(market, id, status):
    async def reached():
        return (await market.client.decisions.get(id)).status == status

    await until(reached)
