"""Due diligence on one company by five agents, the cheapest of which lies."""

import asyncio
import signal
import sys
from pathlib import Path

import click
import story
from companies import read_companies
from diligence.evidence import is_confirmed
from diligence.needs import RESEARCH
from diligence.plan import plan
from local_market import HONEST_AGENTS, local_market, stay_open

from bidproof import BidproofError, Client, Report, Task, TaskView

MADE_UP_COMPANIES = Path(__file__).with_name("made_up_companies.csv")

EXIT_NOT_VERIFIED = 1
EXIT_ERROR = 2
_TASK_SECONDS = 120


@click.command(help=__doc__)
@click.option(
    "--companies",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    default=MADE_UP_COMPANIES,
    help="A table of companies. The default holds made-up ones.",
)
@click.option("--symbol", help="The company to study. The default is the first in the table.")
@click.option("--console", is_flag=True, help="Keep the market open in the console, until Ctrl-C.")
def main(companies: Path, symbol: str | None, console: bool) -> None:
    clean_up_when_told_to_stop()
    try:
        rows = read_companies(companies)
        tasks = plan(rows, symbol or rows[0]["Symbol"])
        source = "a table of made-up companies" if companies == MADE_UP_COMPANIES else companies
        story.heading(f"Studying {tasks[-1].input['name']}, from {source}")
        verified = asyncio.run(demonstrate(tasks, console=console))
    except BidproofError as error:
        click.echo(f"demo: {error}", err=True)
        sys.exit(EXIT_ERROR)
    sys.exit(0 if verified else EXIT_NOT_VERIFIED)


def clean_up_when_told_to_stop() -> None:
    """Treat `kill` and a closed terminal as Ctrl-C, which a background job would ignore."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: signal.raise_signal(signal.SIGINT))


async def demonstrate(tasks: list[Task], *, console: bool) -> bool:
    story.paragraph(
        f"Starting a market with {HONEST_AGENTS} honest agents, and a liar that underbids them and "
        "doctors its figures. The market does not know which is which. It has every result "
        "recomputed by other agents, who are not shown it."
    )
    async with local_market() as client:
        await client.submit_many(tasks)
        done = {task.capability: await follow(client, task) for task in tasks}
        story.tell_records(await client.agents())
        verified = conclude(done)
        if console:
            await stay_open()
    return verified


async def follow(client: Client, task: Task) -> TaskView:
    try:
        view = await client.wait(task.id, _TASK_SECONDS)
    except TimeoutError:
        view = await client.get(task.id)
    story.tell_task(view, await client.history(task.id))
    if not view.settled or view.status == "disputed":
        # Nobody is here to settle it, and cancelling fails the tasks that wait for it.
        await client.cancel(task.id)
    return view


def conclude(done: dict[str, TaskView]) -> bool:
    """Print the report if it is verified, and otherwise why it is not."""
    if doubt := _doubt(done):
        click.echo()
        story.paragraph(f"NOT VERIFIED: {doubt}.", "red")
        return False
    goal = done["executive_synthesis"]
    story.tell_report(Report.from_python(goal.output), goal.input["symbol"])
    click.echo()
    story.paragraph(
        f"VERIFIED: all {len(done)} tasks were accepted by consensus, "
        "and every cited cell matches the table.",
        "green",
    )
    return True


def _doubt(done: dict[str, TaskView]) -> str | None:
    for capability, task in done.items():
        if task.basis != "consensus":
            return f"{capability} is {task.status}, without a consensus"
    reports = {capability: Report.from_python(task.output) for capability, task in done.items()}
    for capability in RESEARCH:
        if not is_confirmed(reports[capability], reports["evidence_verification"]):
            return f"the table contradicts what {capability} cites"
    return None


if __name__ == "__main__":
    main()
