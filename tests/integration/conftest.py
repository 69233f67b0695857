"""Runs commands in the tests' own process."""

import asyncio
import json
from pathlib import Path

import pytest
from click.testing import CliRunner
from structlog.testing import capture_logs

from bidproof_cli.main import bidproof


class Shell:
    def __init__(self):
        self.environment = {}

    async def runs(self, *arguments, status=0, **settings):
        environment = {**self.environment, **settings}
        done = await asyncio.to_thread(
            CliRunner().invoke, bidproof, arguments, env=environment, catch_exceptions=False
        )
        assert done.exit_code == status, done.output
        return done

    async def says(self, *arguments, status=0, **settings):
        done = await self.runs(*arguments, status=status, **settings)
        return done.stderr if status == 2 else done.stdout

    async def values(self, *arguments, **options):
        said = await self.says(*arguments, "--json", **options)
        return [json.loads(line) for line in said.splitlines()]

    async def saves(self, name, *arguments, **options):
        Path(name).write_text(said := await self.says(*arguments, **options))
        return said


@pytest.fixture
def offline(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("bidproof.common.logs.configure", lambda level: None)
    # The services share this process, and would log into a command's output.
    with capture_logs():
        yield Shell()


@pytest.fixture
def shell(offline, market):
    offline.environment = {**market.environment, "BIDPROOF_CREDS": str(market.home.admin_creds)}
    return offline
