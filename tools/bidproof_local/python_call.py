"""`run`: what `bidproof run` does, as a plain Python call."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar, Unpack, overload

from pydantic import BaseModel

from bidproof.agent.agent import Agent
from bidproof.batch.batch import Batch
from bidproof.batch.engine import Engine
from bidproof.batch.python.call import Call, as_raised
from bidproof.client.client import Client
from bidproof.client.results import Results
from bidproof.client.run_options import RunOptions
from bidproof.errors import BidproofError, SetupError, Unavailable
from bidproof.transport.settings import DeploymentDir
from bidproof_gateway.address import running_console
from bidproof_local import sharing
from bidproof_local.agents.given import Given
from bidproof_local.agents.targets import Lineup
from bidproof_local.batches import VERIFY_DEFAULTS, check_lineup, prepared, prepared_as_guest
from bidproof_local.threads import run_blocking

M = TypeVar("M", bound=BaseModel)

Rows = str | Path | Iterable[Any]
Agents = str | Path | Agent | Sequence[str | Path | Agent] | Mapping[str, Agent]

# Long enough to outlast a restart of the ledger.
_PATIENCE_SECONDS = 60


@overload
def run(
    rows: Rows,
    capability: str | None = None,
    *,
    agents: Agents | None = None,
    output: type[M],
    copies: int = 3,
    **options: Unpack[RunOptions],
) -> Results[M]: ...
@overload
def run(
    rows: Rows,
    capability: str | None = None,
    *,
    agents: Agents | None = None,
    output: None = None,
    copies: int = 3,
    **options: Unpack[RunOptions],
) -> Results[Any]: ...
def run(
    rows: Rows,
    capability: str | None = None,
    *,
    agents: Agents | None = None,
    output: type[BaseModel] | None = None,
    copies: int = 3,
    **options: Unpack[RunOptions],
) -> Results[Any]:
    """Have agents do each row and check one another, and return the results in the rows' order.

        results = run(frame, "classify", agents="agents.toml", output=Label)

    It blocks, in a script, a thread or a notebook. It starts a market in `BIDPROOF_DIR` (default
    `.bidproof`) and stops it again, or uses the one that `bidproof dev` runs there. The same call
    resumes after an interruption. After an edit it calls only the agents whose answers it lacks.

    - `rows` is a path, a pandas or Polars frame, or any iterable of JSON values. With `capability`
      each row is an input, and without it a whole task.
    - `agents` is a .toml or .py file, an `Agent`, a list of these, or a dict of `Agent`s by name.
      Without it, the agents of the running market do the work.
    - `output` is a pydantic class. It gives the outputs' schema, and their type in the results.
    - `copies` is how many agents to make of a .py file, or of an `Agent` that is given alone.
    - The other keywords are the options of `bidproof run`, and `progress`.

    Rows that failed, are disputed or were stopped by a limit are returned like any other.

    Raises `Invalid` before any work if a row or an option is wrong, or these agents could never
    finish; and `SetupError` if the market or an agent cannot start, or the folder is in use.
    """
    try:
        return _run(Call(rows, capability, output, options), agents, copies)
    except BidproofError as error:
        raise as_raised(error, rows) from None


def _run(call: Call, agents: Agents | None, copies: int) -> Results[Any]:
    if agents is None:
        with call.read() as batch:
            return run_blocking(lambda: _with_the_markets_agents(call, batch))
    home = DeploymentDir.from_environment()
    given = Given(agents, copies, home)
    residents = sharing.residents(home)
    lineup = given.lineup if residents is None else sharing.beside(residents, given.lineup)
    call.options["verify"] = VERIFY_DEFAULTS | call.options["verify"]
    # The pool keeps the tasks from agents of another definition.
    call.options.setdefault("pool", lineup.pool)
    with call.read() as batch:
        call.screen.say(*check_lineup(batch, lineup))
        return run_blocking(lambda: _with_agents(call, batch, given, lineup, residents))


async def _with_agents(
    call: Call, batch: Batch, given: Given, lineup: Lineup, residents: sharing.Residents | None
) -> Results[Any]:
    async with (
        prepared(batch, lineup, call.screen)
        if residents is None
        else prepared_as_guest(batch, lineup, residents, call.screen)
    ) as (market, engine):
        given.keep_names()
        console = market.start_gateway if residents is None else running_console
        return await market.while_healthy(call.finish(engine, console))


async def _with_the_markets_agents(call: Call, batch: Batch) -> Results[Any]:
    is_connected = False
    try:
        async with Client.connect(patience=_PATIENCE_SECONDS) as client:
            is_connected = True
            engine = Engine(client, batch, call.screen)
            await engine.prepare()
            return await call.finish(engine, running_console)
    except (SetupError, Unavailable) as error:
        if not is_connected and not os.environ.get("BIDPROOF_NATS_URL"):
            error.add_note("Pass agents=, and the call starts a market of its own")
        raise
