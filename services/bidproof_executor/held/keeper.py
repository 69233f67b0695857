"""An agent's builds and held answers, on a thread of their own so that no heartbeat waits."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import asynccontextmanager, closing
from pathlib import Path
from typing import TypeVar

from bidproof.agent.agent import Agent
from bidproof.protocol.work import Quote
from bidproof_executor.builds.build import Build, Run, builds_of
from bidproof_executor.held.answers import Answer, HeldAnswers, Question, most_bytes
from bidproof_executor.held.database import FILE, Database
from bidproof_executor.held.manifests import Manifests

T = TypeVar("T")


class Keeper:
    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._quotes = agent.quotes
        self._thread = ThreadPoolExecutor(1, "bidproof-held")
        self._database = Database(None)
        self._builds: dict[str, Build] = {}
        self._quoted: tuple[object, dict[str, Quote]] = (None, {})
        self._checking: asyncio.Future[None] | None = None

    @classmethod
    @asynccontextmanager
    async def open(cls, agent: Agent, folder: Path) -> AsyncIterator["Keeper"]:
        keeper = cls(agent)
        try:
            await keeper._do(lambda: keeper._open(folder))
            yield keeper
        finally:
            closed = keeper._do(keeper._close)
            keeper._thread.shutdown(wait=False)
            await closed

    def quotes(self) -> dict[str, Quote]:
        offered = {capability: build.offered for capability, build in self._builds.items()}
        if offered != self._quoted[0]:
            self._quoted = offered, _with_builds(self._agent, self._quotes, offered)
        return self._quoted[1]

    async def check(self, patience: float, *, thorough: bool) -> None:
        """Look for edits. A slow look goes on after this has returned."""

        def check() -> None:
            for build in self._builds.values():
                build.check(thorough=thorough)

        if all(build.is_at_rest for build in self._builds.values()):
            return
        if thorough or not self._checking or self._checking.done():
            self._checking = self._do(check)
            await asyncio.wait([self._checking], timeout=patience)

    async def find(self, capability: str, questions: Sequence[Question]) -> list[Answer | None]:
        build = self._builds[capability]

        def find() -> list[Answer | None]:
            if not build.is_at_rest:
                build.check()
            return self._answers.find(questions, build.name)

        return await self._do(find)

    async def keep(self, answered: Sequence[tuple[Question, Answer]]) -> None:
        await self._do(lambda: self._answers.keep(answered))

    def forget(self, key: str, build: str) -> None:
        """It is done before anything that is asked later."""
        self._thread.submit(self._answers.forget, key, build)

    async def begin(self, capability: str, count: int) -> list[Run]:
        build = self._builds[capability]
        if build.is_at_rest:
            return build.begin_at_rest(count)
        beginning: Future[list[Run]] = self._thread.submit(build.begin, count)
        try:
            return await asyncio.shield(asyncio.wrap_future(beginning))
        except asyncio.CancelledError:
            self._thread.submit(lambda: list(map(build.abandon, beginning.result())))
            raise

    async def end(self, capability: str, runs: Sequence[Run]) -> list[str]:
        """The build of each run's answer."""
        build = self._builds[capability]
        if build.is_at_rest and (name := build.end_at_rest(runs)):
            return [name] * len(runs)
        return await self._do(lambda: build.end(runs))

    def abandon(self, capability: str, run: Run) -> None:
        self._thread.submit(self._builds[capability].abandon, run)

    def _do(self, action: Callable[[], T]) -> "asyncio.Future[T]":
        """It is done even if its job is cancelled meanwhile."""
        return asyncio.shield(asyncio.wrap_future(self._thread.submit(action)))

    def _open(self, folder: Path) -> None:
        limit_bytes = most_bytes()
        self._database = Database(folder)
        self._answers = HeldAnswers(self._database, limit_bytes)
        self._builds = builds_of(self._agent, Manifests(self._database))

    def _close(self) -> None:
        self._database.close()
        for build in self._builds.values():
            build.close()


def next_quotes(agent: Agent, folder: Path | None) -> dict[str, Quote]:
    """What the agent would offer if it started now. It makes no store."""
    has_store = folder is not None and (folder / FILE).exists()
    with closing(Database(folder if has_store else None)) as database:
        builds = builds_of(agent, Manifests(database, only_looks=True))
        offered = {}
        for capability, build in builds.items():
            offered[capability] = (build.name, build.offered[1] or not has_store)
            build.close()
        return _with_builds(agent, agent.quotes, offered)


def _with_builds(
    agent: Agent, quotes: dict[str, Quote], builds: dict[str, tuple[str, bool]]
) -> dict[str, Quote]:
    offered = {}
    for capability, (name, is_first) in builds.items():
        skill = agent.skills.get(capability) or agent.reviewers[capability]
        terms = {"version": skill.version or name, "build": name, "is_first_build": is_first}
        offered[capability] = quotes[capability].model_copy(update=terms)
    return offered
