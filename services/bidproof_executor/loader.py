"""Makes an agent from a Python file, or from its table in a TOML file."""

import os
from dataclasses import replace
from pathlib import Path

from bidproof.agent.agent import Agent, Handler, WaitTurn
from bidproof.errors import Invalid
from bidproof.protocol.json_values import canonical
from bidproof_executor.builds.commands import CommandSource
from bidproof_executor.builds.dependencies import counts_as_setting, hashed
from bidproof_executor.builds.python_files import source_of
from bidproof_executor.builds.sources import Source
from bidproof_executor.config import HandlerTable, read_agents
from bidproof_executor.handlers.command import CommandHandler, CommandReviewer
from bidproof_executor.handlers.llm.consultant import LlmConsultant
from bidproof_executor.handlers.llm.handler import LlmHandler
from bidproof_executor.handlers.llm.prompts import input_fields
from bidproof_executor.handlers.pool import WorkerPool
from bidproof_executor.handlers.program import Program
from bidproof_executor.user_code.modules import load_function, load_module


def load_agent(path: Path, name: str = "") -> Agent:
    """Of a TOML file's agents, only the one with this name has its code loaded."""
    if path.suffix == ".toml":
        return _from_toml(path, name)
    agent = getattr(load_module(path), "agent", None)
    if not isinstance(agent, Agent):
        raise Invalid(f"{path} defines no agent; it needs the line `agent = bidproof.Agent()`")
    for skills in (agent.skills, agent.reviewers):
        for capability, skill in skills.items():
            skills[capability] = replace(skill, source=source_of(skill.handler, path))
    return agent


def _from_toml(path: Path, name: str) -> Agent:
    tables, folder = read_agents(path), path.absolute().parent
    if name not in tables:
        raise Invalid(f"{path} has no [agent.{name}]; its agents are {', '.join(tables)}")
    agent, handlers = Agent(slots=tables[name].slots), list(tables[name].handlers())
    for section, capability, table in handlers:
        reviewing = section == "reviewer"
        try:
            handler, wait_turn = _handler(table, folder, reviewing)
            source = _source(table, handler, path)
        except Invalid as error:
            key = f"agent.{name}.{section}.{capability}.{table.kind}"
            raise Invalid(f"{path}: {key}: {error}") from error
        # The market knows one number of slots per capability, for runs and reviews together.
        limits = [each.slots for _, its, each in handlers if its == capability and each.slots]
        register = agent.reviewer if reviewing else agent.handler
        register(
            capability,
            price=table.price,
            slots=min(limits, default=None),
            version=table.version,
            wait_turn=wait_turn,
            input_fields=input_fields(table.llm.prompt, reviewing=reviewing) if table.llm else (),
        )(handler)
        skills = agent.reviewers if reviewing else agent.skills
        skills[capability] = replace(skills[capability], source=source)
    if consultant := tables[name].consultant:
        try:
            llm = consultant.llm
            advise = LlmConsultant(llm) if llm else load_function(*consultant.function_in(folder))
        except Invalid as error:
            raise Invalid(f"{path}: agent.{name}.consultant: {error}") from error
        agent.consultant(timeout=consultant.timeout)(advise)
    return agent


def _handler(table: HandlerTable, folder: Path, reviewing: bool) -> tuple[Handler, WaitTurn | None]:
    if table.llm:
        model = LlmHandler(table.llm, reviewing=reviewing)
        return model, model.wait_turn
    if table.command:
        program = Program(table.command, folder, table.env, table.pass_env)
        return CommandReviewer(program) if reviewing else CommandHandler(program), None
    if table.processes:
        pool = WorkerPool(*table.function_in(folder))
        return pool, pool.wait_turn
    return load_function(*table.function_in(folder)), None


def _source(table: HandlerTable, handler: Handler, toml: Path) -> Source:
    if isinstance(handler, WorkerPool):
        return handler.source
    if table.python:
        return source_of(handler, table.function_in(toml.absolute().parent)[0])
    settings = table.settings()
    if not table.command:
        settings["llm"].pop("api_key_env", None)
        return Source(hashed(canonical(settings)))
    variables = {name: os.environ[name] for name in table.pass_env} | table.env
    counted = sorted(each for each in variables.items() if counts_as_setting(each[0]))
    return CommandSource(hashed(table.command, counted), table.command, toml)
