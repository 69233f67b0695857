"""How `serve` ends when its services fail."""

import pytest

from bidproof.errors import SetupError
from bidproof_cli.commands.serve import _serve_all


def failing(error):
    async def service():
        raise error

    return service


async def test_services_that_cannot_start_give_one_plain_error():
    with pytest.raises(SetupError, match="no database"):
        await _serve_all([failing(SetupError("no database")) for _ in range(2)])


async def test_a_bug_is_not_hidden_behind_a_plain_error():
    with pytest.RaisesGroup(SetupError, KeyError):
        await _serve_all([failing(SetupError("no database")), failing(KeyError("bug"))])
