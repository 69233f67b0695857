"""Reads what a model sent back."""

import json
import re
from contextlib import suppress
from typing import Any, NoReturn, Self

from pydantic import Field

from bidproof.agent.agent import Advice
from bidproof.agent.job import CannotDo, Failure
from bidproof.errors import BidproofError, Invalid
from bidproof.protocol.base import Message
from bidproof.protocol.schemas import Schema, check_output
from bidproof.protocol.work import Review, Tokens
from bidproof_executor.handlers.llm.schemas import without_placeholders
from bidproof_executor.handlers.llm.troubles import Complaint

_THOUGHT_OPENS = re.compile(r"\s*<think(?:ing)?>")
# Some chat templates open the thought themselves, so that a reply holds only its end.
_THOUGHT_ENDS_ALONE = re.compile(r"^</think(?:ing)?>$", re.MULTILINE)
_THOUGHT_ENDS = re.compile(r"</think(?:ing)?>")
_FENCE = re.compile(r"```(?:[\w+-]*[ \t]*\r?\n|json)?(.*?)```", re.DOTALL)
_QUOTED_CHARS = 200

# The values of `finish_reason`, as various servers spell them.
_NORMAL = frozenset({"stop", "eos", "eos_token", "end_turn", "stop_sequence", "complete"})
_TOO_LONG = frozenset({"length", "max_tokens", "model_length", "model_context_window_exceeded"})
_FILTERED = re.compile("filter|safety|sensitive|recitation|refusal|prohibited|blocklist|guardrail")
_BROKEN = frozenset({"", "error", "abort", "insufficient_system_resource", "network_error"})


class Malformed(Failure):
    """A reply that is not what was asked for. The model may be able to repair it."""

    def __init__(self, message: str) -> None:
        super().__init__(message, "invalid_output")


class _Part(Message):
    type: str = "text"
    text: str = ""


class _Said(Message):
    content: str | list[_Part] | None = None
    refusal: str | None = None


class _Choice(Message):
    message: _Said = Field(default_factory=_Said)
    # Some servers never give one. A null says that the reply did not finish.
    finish_reason: str | None = "stop"
    error: Any = None


class _PromptDetails(Message):
    cached_tokens: Tokens | None = None


class _Usage(Message):
    prompt_tokens: Tokens | None = None
    completion_tokens: Tokens | None = None
    total_tokens: Tokens | None = None
    prompt_tokens_details: _PromptDetails | None = None


class _Advised(Message):
    reply: str
    fact_requests: list[str] | None = None


class Completion(Message):
    """The parts of a chat completion that servers agree on."""

    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: Any = None

    @classmethod
    def read(cls, body: bytes) -> Self | None:
        with suppress(Invalid):
            completion = cls.from_json(body)
            if completion.choices is not None or completion.error:
                return completion
        return None

    @property
    def broke_off(self) -> bool:
        return bool(self.error or self._choice.error) or self._ending in _BROKEN

    def complaint(self) -> Complaint:
        """Why it broke off."""
        ending = f"the reply broke off, with finish_reason {self._ending or 'null'}"
        return Complaint.of(200, self.error or self._choice.error or ending)

    @property
    def prompt_tokens(self) -> int | None:
        """As the server counted them. Some count apart those that they had cached."""
        if not self.usage or (counted := self.usage.prompt_tokens) is None:
            return None
        details = self.usage.prompt_tokens_details
        cached = (details and details.cached_tokens) or 0
        return counted + cached if cached > counted else counted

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
        ending, refusal = self._ending, self._choice.message.refusal
        answer = _after_reasoning(self.content).strip()
        if refusal or _FILTERED.search(ending):
            why = refusal or "its content filter stopped the reply"
            raise CannotDo(f"the model refused: {why[:_QUOTED_CHARS]}")
        if ending in _TOO_LONG:
            advice = "or ask for less" if answer else "or leave it out: reasoning counts toward it"
            cut_off = f"the model's reply was cut off; raise max_tokens, {advice}"
            raise CannotDo(cut_off, "invalid_output")
        if ending not in _NORMAL:
            raise _useless(f"did not end normally, but with {ending[:_QUOTED_CHARS]!r}")
        if not answer:
            raise _useless("is empty")
        return answer

    @property
    def _ending(self) -> str:
        return (self._choice.finish_reason or "").lower()

    @property
    def _choice(self) -> _Choice:
        return self.choices[0] if self.choices else _Choice()


def as_output(reply: str, schema: Schema | None) -> Any:
    """JSON if a schema asks for it, or if the whole reply is an object or array. Else text."""
    output = _value(reply, schema)
    if schema is None:
        return output
    output = without_placeholders(output, schema)
    try:
        check_output(schema, output)
    except BidproofError as fault:
        raise Malformed(str(fault)) from None
    return output


def _value(reply: str, schema: Schema | None) -> Any:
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
    raise Malformed(f"the model's reply is not JSON: {reply[:_QUOTED_CHARS]!r}")


def as_review(reply: str) -> Review:
    """Only a whole reply is a verdict: JSON amid prose may be a quotation of the result."""
    try:
        return Review.from_python(_parse(_unfenced(reply)))
    except (Invalid, ValueError):
        raise Malformed(f"the model's reply is not a verdict: {reply[:_QUOTED_CHARS]!r}") from None


def as_advice(reply: str) -> Advice:
    """A person reads it, so prose is as good a reply as the JSON that was asked for."""
    try:
        advised = _Advised.from_python(_parse(_unfenced(reply)))
    except (Invalid, ValueError):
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
        # Models put raw line breaks in strings.
        return json.loads(text, parse_constant=refuse, strict=False)
    except RecursionError:
        raise ValueError("nested too deeply") from None


def _useless(how: str) -> Malformed:
    return Malformed(f"the model's reply {how}")
