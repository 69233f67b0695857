"""A language model as a consultant."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

import structlog
from pydantic import Field

from bidproof.agent.agent import Advice
from bidproof.decisions.consultation import Consultation
from bidproof_executor.handlers.llm import prompts, replies
from bidproof_executor.handlers.llm.chat import Chat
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
    extra_calls: int = 0
    may_call_again: bool = True

    def model_call(self, model: str) -> AbstractContextManager[None]:
        return nullcontext()  # a consultation has no trace


class LlmConsultant:
    def __init__(self, settings: ConsultantSettings) -> None:
        self._settings = settings
        self._chat = Chat(settings)

    async def __call__(self, consultation: Consultation) -> Advice:
        settings, usage = self._settings, _Usage()
        messages = prompts.for_consultation(settings.system, settings.prompt, consultation)
        about = {"decision": consultation.decision.id}
        await self._chat.wait_turn()
        try:
            return await self._chat.ask(
                messages, prompts.ADVICE_SCHEMA, replies.as_advice, meter=usage, about=about
            )
        finally:
            log.info(
                "model_consulted",
                **about,
                tokens=usage.tokens,
                spend_billionths=usage.spend_billionths,
            )

    async def close(self) -> None:
        await self._chat.close()
