"""Three agents tune a model. Then the market stops, and a receipt is checked without it."""

import asyncio
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from rounds import CAMPAIGN, run_campaign

from bidproof import BidproofError, Client, SetupError

BIDPROOF = (sys.executable, "-m", "bidproof_cli")
AGENTS = Path(__file__).with_name("agents.toml")

EXIT_NOT_VERIFIED = 1
EXIT_ERROR = 2


@click.command(help=__doc__)
@click.argument("out", type=click.Path(file_okay=False, path_type=Path))
@click.option("--console", is_flag=True, help="Keep the market open in the console, until Ctrl-C.")
def main(out: Path, console: bool) -> None:
    # So that `kill` stops the market too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        out.mkdir(parents=True, exist_ok=True)
        with local_market():
            last_turn, verified = asyncio.run(play())
            bidproof("campaign", "report", CAMPAIGN)
            save(out / "report.json", "campaign", "report", CAMPAIGN, "--json")
            save(out / "snapshot.json", "evidence", "snapshot", CAMPAIGN, "--json")
            save(out / "receipt.json", "receipt", last_turn)
            save(out / "key.txt", "key")
            if console:
                stay_open()
        click.secho("\nEvery server has stopped, and the market's folder is gone.", bold=True)
        bidproof("evidence", "check", out / "snapshot.json")
        bidproof("check", out / "receipt.json", "--key", out / "key.txt")
    except subprocess.CalledProcessError as failure:
        sys.exit(failure.returncode)
    except (BidproofError, OSError) as error:
        click.echo(f"demo: {str(error) or 'a turn took too long'}", err=True)
        sys.exit(EXIT_ERROR)
    sys.exit(0 if verified else EXIT_NOT_VERIFIED)


async def play() -> tuple[str, bool]:
    async with Client.connect() as client:
        last_turn = await run_campaign(client)
        return last_turn.id, (await client.campaign(CAMPAIGN).report()).verified


def stay_open() -> None:
    with suppress(KeyboardInterrupt):
        click.echo("\nThe market stays open until Ctrl-C. This link signs you in:")
        bidproof("console")
        signal.pause()


def bidproof(*arguments: str | Path) -> None:
    click.secho(f"\n$ bidproof {' '.join(map(str, arguments))}", bold=True)
    subprocess.run([*BIDPROOF, *arguments], check=True)


def save(path: Path, *arguments: str) -> None:
    printed = subprocess.run([*BIDPROOF, *arguments], stdout=subprocess.PIPE, check=True)
    path.write_bytes(printed.stdout)


@contextmanager
def local_market() -> Iterator[None]:
    """Run `bidproof dev` with the three agents. Afterwards no process or file of it is left."""
    with TemporaryDirectory(prefix="bidproof-campaign-") as folder:
        # Commands and clients find their market in the environment, which may name another one.
        for name in ("BIDPROOF_NATS_URL", "BIDPROOF_CREDS", "BIDPROOF_DATABASE_URL"):
            os.environ.pop(name, None)
        os.environ["BIDPROOF_DIR"] = folder
        command = [*BIDPROOF, "dev", "--agents", str(AGENTS)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as dev:
            try:
                if not any(line.startswith("ready") for line in dev.stdout or ()):
                    raise SetupError("`bidproof dev` did not get ready")
                yield
            finally:
                dev.terminate()
                dev.wait()


if __name__ == "__main__":
    main()
