"""JSON for what only the services read: their messages to each other, and their rows.

These are msgspec's structs and not pydantic's models, as they are ten times quicker to make, write
and read, and need no checks beyond their types. They may hold models of the protocol.
"""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import msgspec
from pydantic import BaseModel

_LARGEST_SHARED_MODEL_BYTES = 1024


class Struct(msgspec.Struct, frozen=True, omit_defaults=True):
    """Unknown fields are ignored, so that versions can mix."""


def _write_model(model: Any) -> msgspec.Raw:
    if not isinstance(model, BaseModel):
        raise NotImplementedError(f"a {type(model).__name__} has no form in JSON")
    return msgspec.Raw(model.__pydantic_serializer__.to_json(model, exclude_defaults=True))


def _read_model(model: Any, value: Any) -> Any:
    text = to_json(value)
    return (_shared if len(text) <= _LARGEST_SHARED_MODEL_BYTES else _parsed)(model, text)


def _parsed(model: type[BaseModel], text: bytes) -> BaseModel:
    return model.model_validate_json(text)


# The tasks of a batch all have the same terms, and models are frozen.
_shared = lru_cache(maxsize=256)(_parsed)
_encoder = msgspec.json.Encoder(enc_hook=_write_model)
to_json = _encoder.encode


@cache
def reader_of(kind: Any) -> Callable[[bytes | str], Any]:
    return msgspec.json.Decoder(kind, strict=False, dec_hook=_read_model).decode
