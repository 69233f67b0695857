"""A pydantic class as the shape of a task's output."""

from typing import Any, TypeVar

from pydantic import BaseModel, PydanticUserError
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema, to_json

from bidproof.protocol.schemas import Schema

M = TypeVar("M", bound=BaseModel)


def is_output_class(value: Any) -> bool:
    return isinstance(value, type) and issubclass(value, BaseModel)


def as_schema(given: Any) -> Any:
    """A class becomes the schema of its instances as handlers return them. Anything else stays."""
    if not is_output_class(given):
        return given
    try:
        schema: Schema = given.model_json_schema(mode="serialization", schema_generator=_Generator)
    except PydanticUserError as error:
        reason = error.message.splitlines()[0]
        raise ValueError(f"{given.__name__} has no JSON Schema: {reason}") from None
    return schema


def as_instance(kind: type[M], output: Any) -> M:
    """Raises `ValidationError` where the class checks more than its schema can say."""
    if isinstance(output, dict):
        names = {field.serialization_alias: name for name, field in kind.model_fields.items()}
        output = {names.get(key, key): value for key, value in output.items()}
    # The schema has refused what is forbidden, but lets computed fields through.
    is_closed = kind.model_config.get("extra") == "forbid"
    return kind.model_validate_json(
        to_json(output), by_name=True, extra="ignore" if is_closed else None
    )


class _Generator(GenerateJsonSchema):
    def model_fields_schema(self, schema: core_schema.ModelFieldsSchema) -> JsonSchemaValue:
        """An instance brings its computed fields, but a language model need not make them up."""
        generated = super().model_fields_schema(schema)
        if required := generated.get("required"):
            fields = generated["properties"]
            generated["required"] = [name for name in required if not fields[name].get("readOnly")]
        return generated
