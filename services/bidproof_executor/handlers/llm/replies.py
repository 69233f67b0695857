"""Reads what a model sent back."""

import json
import re
from contextlib import suppress
from typing import Any, NoReturn, Self

from pydantic import Field

from bidproof.agent.agent import Advice
from bidproof.agent.job import Failure
from bidproof.errors import Invalid
from bidproof.protocol.base import Message
from bidproof.protocol.schemas import Schema
from bidproof.protocol.work import Review, Tokens

_THOUGHT_OPENS = re.compile(r"\s*<think(?:ing)?>")
# Some chat templates open the thought themselves, so that a reply holds only its end.
_THOUGHT_ENDS_ALONE = re.compile(r"^</think(?:ing)?>$", re.MULTILINE)
_THOUGHT_ENDS = re.compile(r"</think(?:ing)?>")
_FENCE = re.compile(r"```(?:[\w+-]*[ \t]*\r?\n|json)?(.*?)```", re.DOTALL)
_QUOTED_CHARS = 200


class _Part(Message):
    type: str = "text"
    text: str = ""


class _Said(Message):
    content: str | list[_Part] | None = None
    refusal: str | None = None


class _Choice(Message):
    message: _Said = Field(default_factory=_Said)
    finish_reason: str | None = None


class _Usage(Message):
    prompt_tokens: Tokens | None = None
    completion_tokens: Tokens | None = None
    total_tokens: Tokens | None = None


class _Advised(Message):
    reply: str
    fact_requests: list[str] | None = None


class Completion(Message):
    """The parts of a chat completion that servers agree on."""

    choices: list[_Choice]
    usage: _Usage | None = None

    @classmethod
    def read(cls, body: bytes) -> Self | None:
        with suppress(Invalid):
            return cls.from_json(body)
        return None

    def tokens(self, input_guess: int, output_guess: int) -> tuple[int, int]:
        """Those of the prompt and those of the reply. The guesses fill in what is not said."""
        usage = self.usage or _Usage()
        sent, received, total = usage.prompt_tokens, usage.completion_tokens, usage.total_tokens
        if not total:
            return sent or input_guess, received or output_guess
        # Some servers count reasoning in the total alone, and bill it as output.
        sent = min(total, sent or (max(0, total - received) if received else input_guess))
        return sent, total - sent

    @property
    def content(self) -> str:
        content = self._choice.message.content or ""
        if isinstance(content, str):
            return content
        return "".join(part.text for part in content if part.type == "text")

    def text(self) -> str:
        """The answer without the reasoning before it. Fails unless there is a whole one."""
        ending, refusal = self._choice.finish_reason, self._choice.message.refusal
        if refusal or ending == "content_filter":
            raise Failure(f"the model refused: {refusal or 'its content filter stopped the reply'}")
        if ending == "length":
            raise _useless("was cut off; raise max_tokens, or ask for less")
        if not (answer := _after_reasoning(self.content).strip()):
            raise _useless("is empty")
        return answer

    @property
    def _choice(self) -> _Choice:
        return self.choices[0] if self.choices else _Choice()


def as_output(reply: str, schema: Schema | None) -> Any:
    """JSON if a schema asks for it, or if the whole reply is an object or array. Else text."""
    if not (bare := _unfenced(reply)):
        raise _useless("is empty")
    if schema is None or schema.get("type") == "string":
        with suppress(ValueError):
            if isinstance(value := _parse(bare), str if schema else dict | list):
                return value
        return bare
    # Between two fenced answers there is no telling which is meant.
    blocks = _FENCE.findall(reply)
    for candidate in [bare, *blocks] if len(blocks) == 1 else [bare]:
        with suppress(ValueError):
            return _parse(candidate)
    raise _useless(f"is not JSON: {reply[:_QUOTED_CHARS]!r}")


def as_review(reply: str) -> Review:
    """Only a whole reply is a verdict: JSON amid prose may be a quotation of the result."""
    try:
        return Review.from_json(_unfenced(reply))
    except Invalid:
        raise _useless(f"is not a verdict: {reply[:_QUOTED_CHARS]!r}") from None


def as_advice(reply: str) -> Advice:
    """A person reads it, so prose is as good a reply as the JSON that was asked for."""
    try:
        advised = _Advised.from_json(_unfenced(reply))
    except Invalid:
        return Advice(reply)
    return Advice(advised.reply, [each for each in advised.fact_requests or () if each.strip()])


def _after_reasoning(content: str) -> str:
    if _THOUGHT_OPENS.match(content):
        end = _THOUGHT_ENDS.search(content)
        return content[end.end() :] if end else ""
    end = _THOUGHT_ENDS_ALONE.search(content)
    return content[end.end() :] if end else content


def _unfenced(reply: str) -> str:
    whole = _FENCE.fullmatch(reply)
    return whole[1].strip() if whole and "\n```" not in whole[1] else reply


def _parse(text: str) -> Any:
    def refuse(constant: str) -> NoReturn:
        raise ValueError(constant)

    try:
        return json.loads(text, parse_constant=refuse)
    except RecursionError:
        raise ValueError("nested too deeply") from None


def _useless(how: str) -> Failure:
    return Failure(f"the model's reply {how}", "invalid_output")
