"""Every route, called by every role."""

from support.gateway import bearing, gateway, headers_of, ok, refusal
from support.shortcuts import echo, saying

# A stale revision: refused only after the caller was let in, and so it changes nothing.
STALE = {"expected_revision": 9, "idempotency_key": "key"}
TASK = {"id": "it", "capability": "work"}
PREPARATIONS = "campaigns/{id}/evidence/preparations"

# Who is let in: Admin, Requester, arBiter, aGent (of the lane and the consultation), Credential.
MATRIX = {
    "POST tasks": ("AR", TASK),
    "POST batches": ("AR", {"tasks": [TASK]}),
    "GET tasks": ("AR", None),
    "GET results": ("AR", None),
    "GET tasks/{id}": ("ARB", None),
    "GET tasks/{id}/history": ("ARB", None),
    "GET tasks/{id}/receipt": ("AR", None),
    "POST tasks/{id}/cancel": ("AR", None),
    "POST tasks/{id}/retry": ("AR", None),
    "POST files": ("AR", "content"),
    "GET tasks/{id}/files/{file}": ("ARB", None),
    "GET events": ("ARB", None),
    "GET submissions": ("AR", None),
    "GET submissions/{name}": ("AR", None),
    "PATCH submissions/{name}": ("AR", {"budget": 1}),
    "POST submissions/{name}/{action}": ("AR", None),
    "GET submissions/{name}/certification": ("AR", None),
    "PUT submissions/{name}/certification": ("AR", {"sample": 1}),
    "POST submissions/{name}/certification/advance": ("AR", None),
    "POST submissions/{name}/certification/reviews": (
        "AR",
        {"reviews": [{"id": "x", "output": 1}]},
    ),
    "GET submissions/{name}/certificate": ("AR", None),
    "GET submissions/{name}/report": ("AR", None),
    "GET agents": ("ARB", None),
    "GET accounts": ("ARB", None),
    "GET progress": ("AR", None),
    "GET activity": ("AR", None),
    "GET checkpoint": ("ARBG", None),
    "GET campaigns": ("ARG", None),
    "POST campaigns": ("AR", {"id": "another"}),
    "GET campaigns/{id}": ("ARG", None),
    "GET campaigns/{id}/report": ("AR", None),
    "POST campaigns/{id}/turns": ("G", {"id": "turn", "lane": "one", "round": 1}),
    "GET campaigns/{id}/evidence": ("ARG", None),
    f"GET {PREPARATIONS}": ("ARG", None),
    f"POST {PREPARATIONS}": ("ARG", {"cutoff": 1}),
    f"GET {PREPARATIONS}/{{hash}}": ("ARG", None),
    f"DELETE {PREPARATIONS}/{{hash}}": ("ARG", None),
    f"POST {PREPARATIONS}/{{hash}}/commit": ("AR", None),
    "GET state": ("ARB", None),
    "GET decisions": ("ARB", None),
    "POST decisions": ("ARB", {"title": "Another", "question": "Which?"}),
    "POST accept-leading": ("AB", {"decisions": {"it": 9}, "idempotency_key": "key"}),
    "GET decisions/{id}": ("ARBGC", None),
    "PATCH decisions/{id}": ("ARBGC", {**STALE, "reason": "Clearer", "title": "New"}),
    "GET decisions/{id}/history": ("ARBGC", None),
    "POST decisions/{id}/respond": ("AB", {**STALE, "text": "Yes"}),
    "POST decisions/{id}/respond-and-accept": ("AB", {**STALE, "text": "Yes"}),
    "POST decisions/{id}/review": ("AB", {**STALE, "verdict": "accept", "reason": "Sound"}),
    "POST decisions/{id}/complete": ("ARB", {**STALE, "conclusion": "Done"}),
    "POST decisions/{id}/archive-receipt": ("ARB", {**STALE, "thread_id": "thread"}),
    "POST decisions/{id}/bind": ("ARB", {**STALE, "consultant": "sage", "thread_id": "thread"}),
    "GET bindings": ("ARB", None),
    "GET decisions/{id}/consultation": ("ARBGC", None),
    "POST decisions/{id}/consultation": ("ARB", {"client_key": "key", "text": "Why?"}),
    "POST decisions/{id}/consultation/resolve": ("ARB", {"message_id": "m", "action": "retry"}),
    "POST decisions/{id}/consultation-credential": ("ARB", None),
    "GET decisions/{id}/facts": ("ARBGC", None),
    "POST decisions/{id}/facts": ("AGC", {"client_key": "key", "question": "How many?"}),
    "POST decisions/{id}/facts/answer": ("ARB", {"fact_id": "f", "answer": "2", "evidence": ["e"]}),
    "GET notifications": ("ARB", None),
    "POST notifications/{id}/acknowledge": ("A", None),
    "GET webhook": ("A", None),
    "PUT webhook": ("A", {"url": None}),
}


async def call(http, route, headers):
    method, template = route.split()
    id = "ann%2Fit" if template.startswith(("tasks", "campaigns")) else "it"
    path = template.format(id=id, name="it", file="file", action="pause", hash="0" * 64)
    query = {"follow": False} if template == "events" else None
    body = MATRIX[route][1]
    return await http.request(method, f"/api/{path}", params=query, json=body, headers=headers)


async def let_in(http, headers, routes=MATRIX):
    statuses = {route: (await call(http, route, headers)).status_code for route in routes}
    assert {r: s for r, s in statuses.items() if s in (400, 401) or s >= 500} == {}
    return {route for route, status in statuses.items() if status != 403}


def open_to(role):
    return {route for route, (roles, _) in MATRIX.items() if role in roles}


async def test_each_route_lets_in_exactly_the_roles_that_it_should(market):
    ann = await market.add_client("ann")
    agent = await headers_of(market, "sage", "agent")
    await market.add_agents(echo(), 2)
    await market.add_agent(saying("otherwise"))
    await ann.submit("work", id="it", submission="it")
    assert (await ann.wait("it", timeout=60)).status == "disputed"  # so an arbiter may see it
    await ann.campaign("it").create(lanes=[{"agent_id": "sage", "lane_id": "one"}])
    await ann.decisions.create(id="it", title="Title", question="Which?")
    await ann.decisions.bind("it", expected_revision=1, consultant="sage", thread_id="thread")
    callers = {
        "C": bearing(await ann.decisions.credential("it")),  # first: the others replace it
        "G": agent,
        "B": await headers_of(market, "judge", "arbiter"),
        "R": bearing(await ann.tokens.issue()),
        "A": {},
    }

    async with gateway(market) as http:
        paths = ok(await http.get("/openapi.json"))["paths"]
        served = {f"{m.upper()} {p.removeprefix('/api/')}" for p in paths for m in paths[p]}
        assert served == set(MATRIX)

        for role, headers in callers.items():
            assert await let_in(http, headers) == open_to(role), role

        stranger = await headers_of(market, "bob")
        for route in MATRIX:
            for nobody in ({"Authorization": ""}, bearing("bp_unknown")):
                assert refusal(await call(http, route, nobody)) == (401, "unauthorized"), route
            if "{id}" in route:
                assert (await call(http, route, stranger)).status_code in (403, 404), route


async def test_a_credential_rewords_its_own_decision_and_only_reads_once_it_is_complete(market):
    await market.enroll("sage", "agent")
    async with gateway(market) as http:

        async def write(step, revision=2, **fields):
            body = {"expected_revision": revision, "idempotency_key": step, **fields}
            return await http.post(f"/api/decisions/it/{step}", json=body)

        async def patch(id="it", **changes):
            body = {"expected_revision": 1, "idempotency_key": "patch", "reason": "Clearer"}
            return await http.patch(f"/api/decisions/{id}", json=body | changes, headers=credential)

        for id in ("it", "other"):
            ok(await http.post("/api/decisions", json={"id": id, "title": id, "question": "?"}))
        ok(await write("bind", 1, consultant="sage", thread_id="thread"))
        issued = await http.post("/api/decisions/it/consultation-credential")
        credential = bearing(ok(issued)["token"])

        for beyond in ("task_id", "supersedes_id"):
            assert refusal(await patch(**{beyond: None})) == (403, "forbidden")
        assert refusal(await patch(requires_authorization=True)) == (403, "forbidden")
        assert refusal(await patch("other", title="New")) == (403, "forbidden")
        assert (await http.get("/api/decisions/other", headers=credential)).status_code == 403
        assert ok(await patch(options=[{"id": "yes", "label": "Yes"}]))["revision"] == 2

        for revision in (True, 0, "2", None, 2.5):
            assert refusal(await write("respond", revision, option_id="yes")) == (400, "invalid")
        assert refusal(await write("respond", 1, option_id="yes")) == (409, "conflict")
        assert ok(await write("respond", option_id="yes"))["response"]["authorization"] is False
        ok(await write("review", verdict="accept", reason="Sound"))
        assert ok(await write("complete", conclusion="Done"))["archive_status"] == "pending"

        reads = {route for route in open_to("C") if route.startswith("GET")}
        assert await let_in(http, credential) == reads
        assert (
            ok(await write("archive-receipt", thread_id="thread"))["archive_status"] == "archived"
        )
        state = ok(await http.get("/api/state"))
        assert (state["attention"], state["counts"]["completed"]) == (True, 1)
        assert (await http.get(state["frontend_entrypoint"])).status_code == 200
