"""A TOML file of agents, read and checked. Reading it runs none of the code that it names."""

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from bidproof.agent.agent import DEFAULT_CONSULTING_SECONDS, DEFAULT_SLOTS
from bidproof.errors import Invalid
from bidproof.protocol.base import Capability, Credits, Id, Name, Score, Seconds, StrictModel
from bidproof.protocol.json_values import canonical, sha256
from bidproof_executor.handlers.llm.consultant import ConsultantSettings
from bidproof_executor.handlers.llm.handler import LlmSettings
from bidproof_executor.handlers.program import Argument, Variable, named_paths
from bidproof_executor.user_code import sources

SlotCount = Annotated[int, Field(ge=1, le=100_000)]

# These change how fast or how dearly a handler answers, and never what it answers.
_TERMS: dict[str, Any] = {
    **dict.fromkeys(("price", "score", "slots"), True),
    "llm": {
        "requests_per_minute",
        "retry_seconds",
        "cost_per_million_input",
        "cost_per_million_output",
    },
}


def _names_a_function(python: str) -> str:
    if not re.fullmatch(r".+\.py:\w+", python):
        raise ValueError('must look like "file.py:function"')
    return python


FunctionName = Annotated[Argument, AfterValidator(_names_a_function)]


class _MayNamePython(StrictModel):
    python: FunctionName | None = None

    def function_in(self, folder: Path) -> tuple[Path, str]:
        file, _, function = (self.python or "").rpartition(":")
        return folder / file, function


class HandlerTable(_MayNamePython):
    """`[agent.NAME.capability.CAP]` or `[agent.NAME.reviewer.CAP]`."""

    price: Credits = 1
    score: Score | None = None
    slots: SlotCount | None = None
    version: Id | None = None

    processes: bool = False

    command: Annotated[list[Argument], Field(min_length=1)] | None = None
    env: dict[Variable, Argument] = Field(default_factory=dict)
    pass_env: list[Variable] = Field(default_factory=list)

    llm: LlmSettings | None = None

    @field_validator("command", mode="before")
    @classmethod
    def _is_not_a_shell_line(cls, command: object) -> object:
        if isinstance(command, str):
            raise ValueError('must be a list such as ["wc", "-w"], as no shell reads it')
        return command

    @model_validator(mode="after")
    def _has_one_handler(self) -> Self:
        if len(self.model_fields_set & {"python", "command", "llm"}) != 1:
            raise ValueError("needs exactly one of python, command and llm")
        for option, kind in {
            "processes": "python",
            "env": "command",
            "pass_env": "command",
        }.items():
            if option in self.model_fields_set and kind != self.kind:
                raise ValueError(f"{option} goes only with {kind}")
        return self

    @property
    def kind(self) -> str:
        return "python" if self.python else "command" if self.command else "llm"

    def digest(self, folder: Path) -> str:
        """Changes with what the handler would answer: its table, and the code that it names."""
        named = (
            [self.function_in(folder)[0]]
            if self.python
            else named_paths(self.command or [], folder)
        )
        return sha256(canonical([self.settings(), sources.digest(named)]))

    def settings(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude=_TERMS, exclude_defaults=True)


class ConsultantTable(_MayNamePython):
    """`[agent.NAME.consultant]`."""

    llm: ConsultantSettings | None = None
    timeout: Annotated[Seconds, Field(gt=0)] = DEFAULT_CONSULTING_SECONDS

    @model_validator(mode="after")
    def _has_one_handler(self) -> Self:
        if (self.python is None) == (self.llm is None):
            raise ValueError("needs exactly one of python and llm")
        return self


class AgentTable(StrictModel):
    """`[agent.NAME]`."""

    owner: Name | None = None
    slots: SlotCount = DEFAULT_SLOTS
    family: Name | None = None
    # A local market adds one of its own.
    pools: list[Name] = Field(default_factory=list, max_length=99)
    capability: dict[Capability, HandlerTable] = Field(default_factory=dict)
    reviewer: dict[Capability, HandlerTable] = Field(default_factory=dict)
    consultant: ConsultantTable | None = None

    @model_validator(mode="after")
    def _check_handlers(self) -> Self:
        if not (self.capability or self.reviewer or self.consultant):
            raise ValueError("needs a capability.CAP or reviewer.CAP table, or a consultant")
        for name in self.capability.keys() & self.reviewer.keys():
            if len({self.capability[name].score, self.reviewer[name].score} - {None}) > 1:
                raise ValueError(f"capability.{name}.score and reviewer.{name}.score must be equal")
        return self

    def handlers(self) -> Iterator[tuple[str, str, HandlerTable]]:
        """Each table, after its section and its capability."""
        yield from (("capability", name, table) for name, table in self.capability.items())
        yield from (("reviewer", name, table) for name, table in self.reviewer.items())

    @property
    def scores(self) -> dict[str, float]:
        stated = {
            name: table.score for _, name, table in self.handlers() if table.score is not None
        }
        return {name: stated.get(name, 1.0) for _, name, _ in self.handlers()}


class AgentsFile(StrictModel):
    agent: dict[Name, AgentTable] = Field(min_length=1)


def read_agents(path: Path) -> dict[str, AgentTable]:
    try:
        return AgentsFile.from_python(tomllib.loads(path.read_text("utf-8-sig"))).agent
    except OSError as error:
        raise Invalid(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise Invalid(f"{path} is not UTF-8, as TOML must be") from None
    except (tomllib.TOMLDecodeError, Invalid) as error:
        raise Invalid(f"{path}: {error}".replace(".[key]", "")) from None
