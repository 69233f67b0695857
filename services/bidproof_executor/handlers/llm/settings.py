"""Which model to ask, where, and how."""

import os
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from bidproof.errors import Invalid
from bidproof.protocol.base import Id, StrictModel
from bidproof.protocol.json_values import canonical
from bidproof.protocol.money import BILLION, MAX_SPEND_PER_RUN, exact

_SET_BY_US = frozenset({"model", "messages", "response_format", "stream"})
_MILLION = 10**6

_Cost = Annotated[float, Field(ge=0, le=10**9, allow_inf_nan=False)]


class ChatSettings(StrictModel):
    base_url: str
    model: Id
    api_key_env: str | None = Field(None, description="The variable that holds the key")
    requests_per_minute: float | None = Field(None, gt=0, allow_inf_nan=False)
    retry_seconds: float = Field(300, gt=0, description="How long to wait out a busy server")
    max_tokens: int | None = Field(None, gt=0, description="Of one reply")
    temperature: float | None = Field(None, ge=0, le=2)
    structured_output: Literal["json_schema", "json_object", "none"] = "json_schema"
    extra_body: dict[str, Any] = Field(default_factory=dict, description="More request fields")
    cost_per_million_input: _Cost | None = Field(None, description="Money, for prompt tokens")
    cost_per_million_output: _Cost | None = Field(None, description="Money, for reply tokens")

    @model_validator(mode="after")
    def _has_both_costs_or_neither(self) -> Self:
        if (self.cost_per_million_input is None) != (self.cost_per_million_output is None):
            raise ValueError("give both cost_per_million_input and cost_per_million_output")
        return self

    @field_validator("base_url")
    @classmethod
    def _check_url(cls, url: str) -> str:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("must be a URL such as http://127.0.0.1:8080/v1")
        # The URL appears in failures, which requesters read.
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise ValueError("must hold no password or query; name a key with api_key_env")
        return url.rstrip("/").removesuffix("/chat/completions")

    @field_validator("api_key_env")
    @classmethod
    def _check_variable(cls, name: str | None) -> str | None:
        # A key pasted here by mistake must not be echoed as the name of an unset variable.
        if name is not None and not (
            name.isidentifier() and (name.isupper() or name in os.environ)
        ):
            raise ValueError("must name an environment variable, such as OPENAI_API_KEY, not a key")
        return name

    @field_validator("extra_body")
    @classmethod
    def _check_extra_body(cls, fields: dict[str, Any]) -> dict[str, Any]:
        if taken := fields.keys() & _SET_BY_US:
            raise ValueError(f"cannot set {min(taken)}")
        try:
            canonical(fields, "it")
        except Invalid as error:
            raise ValueError(str(error)) from None
        return fields

    def cost_of(self, input_tokens: int, output_tokens: int) -> int | None:
        """In billionths, if the prices are given."""
        if self.cost_per_million_input is None or self.cost_per_million_output is None:
            return None
        cost = input_tokens * exact(self.cost_per_million_input)
        cost += output_tokens * exact(self.cost_per_million_output)
        return min(round(cost * BILLION / _MILLION), MAX_SPEND_PER_RUN * BILLION)

    def read_key(self) -> str | None:
        if self.api_key_env is None:
            return None
        key = os.environ.get(self.api_key_env, "").strip()
        if not key:
            raise Invalid(
                f"api_key_env: {self.api_key_env} is not set. Export it, or leave api_key_env "
                "out if the server needs no key"
            )
        if not (key.isascii() and key.isprintable()):
            raise Invalid(f"api_key_env: {self.api_key_env} holds a character that no key has")
        return key
