"""Words a request as its server wants it, and learns that from what the server refuses."""

import json
import re
from typing import Any

import structlog

from bidproof.protocol.schemas import Schema
from bidproof_executor.handlers.llm.prompts import Messages
from bidproof_executor.handlers.llm.schemas import response_formats
from bidproof_executor.handlers.llm.settings import ChatSettings
from bidproof_executor.handlers.llm.troubles import Complaint

_UNSUPPORTED = re.compile(r"unsupported|not support|only the default", re.IGNORECASE)
_ABOUT_FORMAT = re.compile(
    r"response.?format|json.?(schema|object)|invalid schema|structured.output|grammar",
    re.IGNORECASE,
)
_FORMATS_KEPT = 1000

log = structlog.get_logger()


class Dialect:
    def __init__(self, settings: ChatSettings) -> None:
        self._settings = settings
        self._limit_name = "max_tokens"
        self._temperature = settings.temperature
        self._refused_formats: set[int] = set()

    def request(self, messages: Messages, schema: Schema | None) -> dict[str, Any]:
        settings = self._settings
        formats = response_formats(settings.structured_output, schema)
        fields = {
            "model": settings.model,
            "messages": messages,
            self._limit_name: settings.max_tokens,
            "temperature": self._temperature,
            "response_format": next(
                each for each in formats if not each or _hashed(each) not in self._refused_formats
            ),
        }
        given = {name: value for name, value in fields.items() if value is not None}
        return given | settings.extra_body

    def learn(self, request: dict[str, Any], complaint: Complaint) -> bool:
        """Whether the request was refused for something that the next one will leave out."""
        words, ours = complaint.words, request.keys() - self._settings.extra_body.keys()
        if complaint.status not in (400, 422, 500):
            return False
        is_unsupported = _UNSUPPORTED.search(words)
        if "max_tokens" in ours and is_unsupported and "max_completion_tokens" in words:
            self._limit_name, refused = "max_completion_tokens", "max_tokens"
        elif "temperature" in ours and is_unsupported and "temperature" in words:
            self._temperature, refused = None, "temperature"
        elif "response_format" in ours and _is_about_format(words):
            if len(self._refused_formats) >= _FORMATS_KEPT:
                self._refused_formats.clear()
            self._refused_formats.add(_hashed(request["response_format"]))
            refused = "response_format"
        else:
            return False
        log.warning("model_refused_setting", model=self._settings.model, setting=refused)
        return True


def _is_about_format(words: str) -> bool:
    """Not if the server only quotes the request."""
    return bool(_ABOUT_FORMAT.search(words)) and not ("messages" in words and "role" in words)


def _hashed(response_format: dict[str, Any]) -> int:
    return hash(json.dumps(response_format))
