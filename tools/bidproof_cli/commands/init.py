"""`bidproof init`: the keys and configuration of a deployment."""

import re
import shlex
from pathlib import Path

import click

from bidproof.errors import Invalid
from bidproof.runtime.config import SERVICES
from bidproof.settings import Home
from bidproof_cli import deployment

_NEXT_STEPS = """\
Made a deployment in {folder}. To start it:

  export BIDPROOF_DIR={folder}
  (cd "$BIDPROOF_DIR" && nats-server --config {nats_conf}) &
  BIDPROOF_DATABASE_URL=postgresql://... bidproof serve {services}"""


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--host", default=deployment.LOOPBACK, show_default=True, help="Where nats-server listens."
)
@click.option("--port", type=click.IntRange(1, 65535), default=4222, show_default=True)
def init(folder: Path, host: str, port: int) -> None:
    """Make the keys and configuration of a deployment in DIR. Never overwrites one."""
    if not re.fullmatch(r"[\w.-]+|[\da-fA-F]*:[\da-fA-F]*:[\da-fA-F:.]*", host):
        raise Invalid(f"--host is {host!r}; give a name or an address, and the port with --port")
    home = Home(folder.absolute())
    deployment.init(home, host=host, port=port)
    click.echo(
        _NEXT_STEPS.format(
            folder=shlex.quote(str(home.path)),
            nats_conf=deployment.NATS_CONF,
            services=" ".join(SERVICES),
        )
    )
