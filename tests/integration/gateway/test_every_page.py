"""A browser follows every link of the console in every role, over a market in every state."""

import os
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from support import every_state
from support.browser import chromium, login_link

# These give a file, or answer a form.
NOT_PAGES = ("file", "picture", "receipt", "results", "report", "certificate", "checkpoint")
MOST_PAGES = 200
LOOK = """() => {
  const one = (selector) => document.querySelector(selector);
  const badge = one("h1 .badge, [data-state]");
  const facts = [...document.querySelectorAll(".facts > div")].map((fact) => fact.children);
  return {
    links: [...document.querySelectorAll("a[href^='/']")].map((link) => link.href),
    badge: badge?.textContent.trim(),
    green: Boolean(badge?.matches(".good")),
    facts: Object.fromEntries(facts.map(([name, value]) => [name.textContent, value.textContent])),
    text: one("main").innerText,
    overflows: document.documentElement.scrollWidth > innerWidth,
  };
}"""


def place_of(link):
    """Lists differ only in their filters, so one of each kind of filter is enough."""
    url = urlsplit(link)
    query = parse_qs(url.query)
    return url.path.removeprefix("/console/"), query.pop("id", [None])[0], *sorted(query)


async def walk(browser, link, role):
    """By place, what each page that can be reached shows."""
    page = await browser.new_page(viewport={"width": 380, "height": 800})
    faults, seen = [], {}
    page.on("pageerror", lambda error: faults.append(error))
    await page.goto(link)
    queue = [page.url]
    while queue and len(seen) < MOST_PAGES:
        if (place := place_of(link := queue.pop(0))) in seen:
            continue
        if place[0].rpartition("/")[2] in NOT_PAGES:
            seen[place], answer = None, await page.request.get(link)
        else:
            answer, seen[place] = await page.goto(link), await page.evaluate(LOOK)
            queue += seen[place]["links"]
            assert not seen[place]["overflows"], f"{link} is too wide for a phone"
            await save_pictures(page, role, place)
        assert answer.status == 200, f"{link} gives {role} a {answer.status}"
    assert not queue and not faults
    await page.close()
    return {place: shown for place, shown in seen.items() if shown}


async def save_pictures(page, role, place):
    """For a person to look at, if BIDPROOF_PICTURES names a folder."""
    if folder := os.environ.get("BIDPROOF_PICTURES"):
        name = "-".join(filter(None, (role, *place))).replace("/", "-")
        for width, scheme in ((1280, "light"), (1280, "dark"), (380, "dark"), (380, "light")):
            await page.set_viewport_size({"width": width, "height": 800})
            await page.emulate_media(color_scheme=scheme)
            await page.screenshot(path=Path(folder, f"{name}.{width}.{scheme}.png"), full_page=True)


def check_task(shown, task):
    doubts = [name for name in ("flagged", "pruned") if task[name]]
    doubts += ["unverified"] * (task["basis"] == "unverified")
    assert all(word in shown["badge"] for word in (task["status"], *doubts)), task["id"]
    assert shown["green"] == (task["status"] == "accepted" and not doubts), task["id"]
    assert shown["facts"].get("Basis") == task["basis"]
    assert shown["facts"].get("Agent") == task["agent"]
    assert shown["facts"]["Cost"].startswith(f"{task['cost']} credit")
    assert shown["facts"].get("Contested", "") == ", ".join(task["contested"])


def check_batch(shown, batch):
    assert (shown["badge"], shown["green"]) == (batch["state"], batch["state"] == "completed")
    assert f"{batch['spent']} spent, {batch['reserved']} reserved" in shown["text"]
    assert ("Certified" in shown["text"]) == (batch["name"] == "certified")


def check_decision(shown, decision):
    if outcome := decision["outcome"]:
        assert outcome["text"] in shown["badge"]
        assert not shown["green"] or outcome["kind"] not in ("refuse", "fail", "retry")
    else:
        assert (shown["badge"], shown["green"]) == (decision["status"], False)


async def test_no_page_fails_or_differs_from_the_command_line(market, shell, tmp_path):
    await market.enroll("judge", "arbiter")
    await every_state.fill(market, await market.add_client("rita"), tmp_path)
    url = await market.start_gateway()

    async with chromium() as browser:
        roles = {"admin": None, "requester": "rita", "arbiter": "judge", "agent": "a"}
        seen = {
            r: await walk(browser, await login_link(market, url, n), r) for r, n in roles.items()
        }

    commands = {"task": ["status"], "batch": ["submissions"], "decision": ["decision", "show"]}
    checks = {"task": check_task, "batch": check_batch, "decision": check_decision}
    told, states = {}, set()
    for pages in seen.values():
        for (kind, id, *_), shown in pages.items():
            if kind in commands:
                name = id if "/" in id or kind == "decision" else f"rita/{id}"
                if (kind, name) not in told:
                    (told[kind, name],) = await shell.values(*commands[kind], name)
                checks[kind](shown, told[kind, name])
                states.add(shown["badge"])

    ids = {"pruned", *every_state.TASKS, *every_state.WAITING}
    assert {("task", f"rita/{id}") for id in ids} <= told.keys()
    assert {"half uploaded", "stopped at a limit", "flagged", "refused"} <= states
    assert {place[0] for place in seen["admin"]} >= {"", "agents", "campaign", "log", "decisions"}
