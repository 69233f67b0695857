import click

from bidproof_cli.common.connection import with_client


@click.command()
@click.argument("name")
def revoke(name: str) -> None:
    """Cut a principal off for good: its connection, its tokens, and the work that it holds.

    The name cannot be used again. Its receipts still check.
    """
    with_client(lambda client: client.revoke(name))
    click.echo(f"Revoked {name}.")
