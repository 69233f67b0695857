"""A language model as a handler, or as a reviewer with a rubric."""

from functools import partial
from pathlib import Path

from pydantic import Field

from bidproof.agent.job import Job
from bidproof_executor.handlers.llm import prompts, replies
from bidproof_executor.handlers.llm.chat import Chat
from bidproof_executor.handlers.llm.documents import (
    Document,
    DocumentReader,
    PdfForm,
    advising_on_pdfs,
)
from bidproof_executor.handlers.llm.settings import ChatSettings


class LlmSettings(ChatSettings):
    """The `llm` table of an agents file."""

    prompt: str = Field(min_length=1, description="A template over the input, or a rubric")
    system: str = ""
    pdf: PdfForm = Field("file", description="Send a PDF itself, its text, or its pages as images")
    max_pages: int = Field(50, ge=1, le=10_000, description="Pages and images in one prompt")


class LlmHandler:
    def __init__(self, settings: LlmSettings, *, reviewing: bool) -> None:
        self._settings = settings
        self._reviewing = reviewing
        self._reader = DocumentReader(settings.pdf, settings.max_pages)
        self._chat = Chat(settings)

    async def wait_turn(self, job: Job) -> None:
        if self._chat.trouble:
            job.progress(message=f"paused, as {self._chat.trouble}")
        await self._chat.wait_turn()
        if job.last_progress:
            job.progress(message="asking the model")

    async def __call__(self, job: Job) -> object:
        job.made_no_call = True
        documents = await self._reader.read(job)
        with advising_on_pdfs(documents):
            return await self._ask(job, documents)

    async def _ask(self, job: Job, documents: dict[Path, Document]) -> object:
        system, prompt = self._settings.system, self._settings.prompt
        about = {"agent": job.agent, "requester": job.requester, "task": job.id}
        compose = prompts.for_review if self._reviewing else prompts.for_work
        messages = compose(system, prompt, job, documents)
        job.made_no_call = False
        if self._reviewing:
            schema = prompts.REVIEW_SCHEMA
            return await self._chat.ask(messages, schema, replies.as_review, meter=job, about=about)
        read = partial(replies.as_output, schema=job.output_schema)
        return await self._chat.ask(messages, job.output_schema, read, meter=job, about=about)

    async def close(self) -> None:
        await self._chat.close()
