"""What commands share in declaring their options."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, one value a line.")


def stacked(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    """One decorator that adds all of these, in this order."""

    def add(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return add
