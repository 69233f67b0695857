"""The `bidproof` command."""

import os
import signal
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from bidproof.common.disk import why_unwritten
from bidproof.common.quick_imports import quick_imports
from bidproof.common.text import printable
from bidproof.errors import BidproofError, SetupError

EXIT_ERROR = 2

# Summaries are kept here so that `--help` need not import every command, and the services with it.
_SECTIONS = {
    "Get work done": {
        "run": "Start a market with your agents, do a file of tasks, and stop.",
        "submit": "Submit a file of tasks to a running market.",
    },
    "Steer": {
        "pause": "Start no more rounds of a submission.",
        "resume": "Go on with a paused submission.",
        "limit": "Change the budget or other limits of a submission.",
        "retry": "Do a task again, or all that failed in a submission.",
        "cancel": "Stop a task or a submission.",
        "decision": "Settle disputes, and whatever else waits for a person.",
    },
    "Look": {
        "status": "Tell the whole story of a task.",
        "tasks": "List tasks, newest first.",
        "submissions": "List submissions, with what they have used.",
        "report": "Report a submission's rows by basis, accuracy and cost.",
        "accounts": "Show balances.",
        "agents": "List agents, their offers and their records.",
        "notices": "Fetch the notices of your agents' accepted work.",
        "replay": "Tell what a policy would have cost on recorded answers.",
    },
    "Prove": {
        "certify": "Certify or measure the accuracy of a submission.",
        "certificate": "Print the proof of a submission's accuracy.",
        "receipt": "Print the proof of who did a task and who checked it.",
        "check": "Check a receipt or a certificate, with no server.",
        "key": "Print the key that checks receipts and checkpoints.",
        "checkpoint": "Print the latest signed checkpoint of the log.",
        "audit": "Replay the log, and check it against results and accounts.",
        "baseline": "Tell what was accepted as of a baseline, or between two.",
        "campaign": "Follow agents over many rounds, and report on their progress.",
        "evidence": "Prepare, commit and read the evidence of a campaign.",
    },
    "Run a market": {
        "dev": "Run the whole system on this machine.",
        "agent": "Run an agent.",
        "enroll": "Register a principal and write its credentials.",
        "console": "Print a link that signs you in to the web console.",
        "token": "Print, list or revoke bearer tokens for the HTTP API.",
        "revoke": "Cut a principal off for good.",
        "creds": "Make credentials whose secret stays on this machine.",
        "doctor": "Say what is wrong, and what to do.",
        "set-aside": "List or replay the messages that a service set aside.",
        "prune": "Erase the payloads of old tasks.",
        "init": "Make the keys and configuration of a deployment.",
        "serve": "Run services of a deployment.",
    },
}


class _Commands(click.Group):
    """Imports a command when it is called, and ends it without a traceback."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for section in _SECTIONS.values() for name in section]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        name = cmd_name.replace("-", "_")
        with quick_imports():
            command: click.Command = getattr(import_module(f"bidproof_cli.commands.{name}"), name)
        return command

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if args[0] in ("run", "dev") and not ctx.resilient_parsing:
            from bidproof_local.forks.servers import fork_servers

            # They do their imports on another core, while this process does the command's.
            ctx.obj = ctx.with_resource(fork_servers())
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, summaries in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(11), text) for name, text in summaries.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            try:
                return super().invoke(ctx)
            finally:
                _flush_output()
        except BidproofError as error:
            click.echo(f"bidproof: {printable(str(error))}", err=True)
            ctx.exit(EXIT_ERROR)
        except ModuleNotFoundError as error:
            if not _is_for_agents_only():
                raise
            click.echo(
                f"bidproof: this needs {error.name}, which the install for agents leaves out. "
                "For all commands, run `pip install .` in bidproof's folder",
                err=True,
            )
            ctx.exit(EXIT_ERROR)
        except KeyboardInterrupt:
            ctx.exit(128 + signal.SIGINT)
        except BrokenPipeError:
            _discard_output()
            ctx.exit(128 + signal.SIGPIPE)


def _is_for_agents_only() -> bool:
    from importlib.metadata import version

    return version("bidproof").endswith("+agent")


def _flush_output() -> None:
    try:
        sys.stdout.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        reason = why_unwritten(Path("/dev/stdout"), error)
        _discard_output()
        raise SetupError(f"cannot write to standard output: {reason}") from None


def _discard_output() -> None:
    """Python flushes once more as it exits, and would complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="bidproof", message="%(package)s %(version)s")
def bidproof() -> None:
    """Hand work to agents that cannot be trusted one by one, and get results that can be."""


def main() -> None:
    bidproof(prog_name="bidproof")
