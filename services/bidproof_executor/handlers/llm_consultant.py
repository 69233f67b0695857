"""A language model as a consultant."""

from dataclasses import dataclass

import structlog
from pydantic import Field

from bidproof.agent import Advice
from bidproof.decisions.consulting import Consultation
from bidproof_executor.handlers import llm_prompts, llm_replies
from bidproof_executor.handlers.llm_chat import Chat
from bidproof_executor.handlers.llm_settings import ChatSettings

log = structlog.get_logger()


class ConsultantSettings(ChatSettings):
    """The `llm` table of a consultant."""

    prompt: str = Field("", description="What to know and what to weigh. It is no template")
    system: str = ""


@dataclass
class _Usage:
    tokens: int = 0


class LlmConsultant:
    def __init__(self, settings: ConsultantSettings) -> None:
        self._settings = settings
        self._chat = Chat(settings)

    async def __call__(self, consultation: Consultation) -> Advice:
        settings, usage = self._settings, _Usage()
        messages = llm_prompts.for_consultation(settings.system, settings.prompt, consultation)
        await self._chat.wait_turn()
        try:
            reply = await self._chat.ask(messages, llm_prompts.ADVICE_SCHEMA, meter=usage)
        finally:
            log.info("model_consulted", decision=consultation.decision.id, tokens=usage.tokens)
        return llm_replies.as_advice(reply)

    async def close(self) -> None:
        await self._chat.close()
