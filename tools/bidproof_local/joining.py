"""What `dev` tells of agents on other machines."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from bidproof.transport.settings import DeploymentDir
from bidproof_local.agents.targets import Lineup, LocalAgent
from bidproof_local.listening import Listening, file_of

_NAME = "remote-1"


def how_to_join(home: DeploymentDir, listening: Listening, lineup: Lineup) -> list[str]:
    """Commands that work as they stand, with one of the market's own agents as the example."""
    creds = f"{_NAME}.creds"
    example = next((agent for agent in lineup.agents if agent.capabilities), None)
    if example and isinstance(example.target, Path):
        file, its_own = example.target.name, _registration(example, lineup)
        table = ["--table", example.name] if example.target.suffix == ".toml" else []
        what, program = f"a copy of {file}", f"{example.target}, with any files that it needs"
    else:
        file, its_own, table = "agent.py", ["--capability", "CAPABILITY"], []
        what, program = "an agent (put in what it does for CAPABILITY)", f"your {file}"
    here = {"BIDPROOF_DIR": str(home.path)} if os.environ.get("BIDPROOF_DIR") else {}
    there = {"BIDPROOF_NATS_URL": listening.public_url, "BIDPROOF_NATS_CA": home.ca_file.name}
    enroll = ["enroll", _NAME, "--role", "agent", "--owner", _NAME, *its_own, "--out", creds]
    target = f"./{file}" if file.startswith("-") else file
    lines = [
        f"Other machines can join at {listening.public_url} over TLS. To run {what} on one:",
        "1. In this folder, enrol it. Each agent needs a name of its own.",
        f"     {_command(here, enroll)}",
        "2. Copy these into one folder there. Keep the first secret.",
        *(f"     {each}" for each in (creds, home.ca_file, program)),
        "3. In that folder, with bidproof installed:",
        f"     {_command(there, ['agent', target, *table, '--creds', creds])}",
    ]
    if listening.is_loopback:
        lines.append(
            f"But {listening.ip} is a loopback address, which others reach only through a tunnel. "
            "To be reached directly, give --listen this machine's address on the network"
        )
    return lines


def what_has_changed(
    home: DeploymentDir, before: Listening | None, now: Listening | None
) -> list[str]:
    """Whether the agents that joined before are shut out."""
    if before is None:
        return []
    if now is None:
        return [
            f"this start is for this machine alone: agents that joined at {before.public_url} "
            f"cannot reach it. Start with {before.options} to let them in again, or delete "
            f"{file_of(home)} to hear no more of it"
        ]
    if before.port != now.port or before.names[0] not in now.names:
        return [
            f"agents that joined at {before.public_url} now need BIDPROOF_NATS_URL={now.public_url}"
        ]
    return []


def _registration(agent: LocalAgent, lineup: Lineup) -> list[str]:
    options = [("--capability", name) for name in agent.capabilities]
    options += [("--pool", pool) for pool in agent.pools if pool != lineup.pool]
    options += [("--family", agent.family)] if agent.family else []
    return [word for option in options for word in option]


def _command(settings: dict[str, str], arguments: Sequence[str]) -> str:
    assignments = [f"{name}={shlex.quote(value)}" for name, value in settings.items()]
    return " ".join([*assignments, "bidproof", shlex.join(arguments)])
