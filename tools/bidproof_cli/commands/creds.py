from pathlib import Path

import click

from bidproof.errors import Conflict, Invalid, SetupError
from bidproof.protocol.credentials import Credentials, write_secret
from bidproof.protocol.keys import Key

_EXISTING = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.group()
def creds() -> None:
    """Make credentials whose secret never leaves this machine."""


@creds.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def new(file: Path) -> None:
    """Write a new secret key to FILE, and print the public key for `enroll --public-key`."""
    if file.exists():
        raise Conflict(f"{file} exists already")
    key = Key.generate()
    try:
        write_secret(file, f"{key.seed}\n")
    except OSError as error:
        raise SetupError(f"cannot write {file}: {error.strerror}") from None
    click.echo(key.public)


@creds.command()
@click.argument("file", type=_EXISTING)
@click.argument("jwt", type=_EXISTING)
def complete(file: Path, jwt: Path) -> None:
    """Turn the key in FILE into credentials, with the JWT file that the admin sent back."""
    credentials = Credentials.parse(
        f"{jwt.read_text(errors='replace')}\n{file.read_text(errors='replace')}", file
    )
    if not credentials.is_whole:
        raise Invalid(f"{jwt} was issued for another key than the one in {file}")
    credentials.write(file)
    click.echo(f"{file} now holds the credentials of {credentials.name}.")
