"""The two kinds of model on the bus, and the field types that they share."""

from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from bidproof.errors import from_validation
from bidproof.protocol.limits import MAX_ID_CHARS, MAX_PRICE, MAX_SECONDS, MAX_TEXT_CHARS

NAME_PATTERN = r"[a-z0-9][a-z0-9_-]{0,62}"


class Message(BaseModel):
    """What programs write. Unknown fields are ignored, so that versions can mix."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    @classmethod
    def from_json(cls, body: bytes | str) -> Self:
        try:
            return cls.model_validate_json(body)
        except ValidationError as error:
            raise from_validation(error) from None

    @classmethod
    def from_python(cls, fields: object) -> Self:
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            raise from_validation(error) from None

    def to_json(self) -> bytes:
        return self.__pydantic_serializer__.to_json(self, by_alias=True)


class StrictModel(Message):
    """What people write. Unknown fields and wrong types are refused, so no typo is silent."""

    model_config = ConfigDict(extra="forbid", strict=True)


def without_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("must not hold a NUL character")
    return text


Name = Annotated[str, Field(pattern=f"^{NAME_PATTERN}$")]
Capability = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,99}$")]
Id = Annotated[str, Field(min_length=1, max_length=MAX_ID_CHARS), AfterValidator(without_nul)]
Text = Annotated[str, Field(max_length=MAX_TEXT_CHARS), AfterValidator(without_nul)]
Score = Annotated[float, Field(ge=0, le=1, strict=True)]
Credits = Annotated[int, Field(ge=0, le=MAX_PRICE, strict=True)]
Seconds = Annotated[float, Field(ge=0, le=MAX_SECONDS, strict=True)]
