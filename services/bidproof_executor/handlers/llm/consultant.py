"""A language model as a consultant."""

from dataclasses import dataclass

import structlog
from pydantic import Field

from bidproof.agent.agent import Advice
from bidproof.decisions.consultation import Consultation
from bidproof_executor.handlers.llm import prompts, replies
from bidproof_executor.handlers.llm.api_client import Chat
from bidproof_executor.handlers.llm.settings import ChatSettings

log = structlog.get_logger()


class ConsultantSettings(ChatSettings):
    """The `llm` table of a consultant."""

    prompt: str = Field("", description="What to know and what to weigh. It is no template")
    system: str = ""


@dataclass
class _Usage:
    tokens: int = 0
    spend_billionths: int | None = None


class LlmConsultant:
    def __init__(self, settings: ConsultantSettings) -> None:
        self._settings = settings
        self._chat = Chat(settings)

    async def __call__(self, consultation: Consultation) -> Advice:
        settings, usage = self._settings, _Usage()
        messages = prompts.for_consultation(settings.system, settings.prompt, consultation)
        await self._chat.wait_turn()
        try:
            reply = await self._chat.ask(messages, prompts.ADVICE_SCHEMA, meter=usage)
        finally:
            log.info("model_consulted", decision=consultation.decision.id, **vars(usage))
        return replies.as_advice(reply)

    async def close(self) -> None:
        await self._chat.close()
