"""Narrows a dispute to the fields that are contested."""

from collections.abc import Iterator

from msgspec.structs import replace

from bidproof.market.dispute_messages import Competitor, Disputed
from bidproof.market.messages import Assembly
from bidproof.protocol.assembly import fault_of
from bidproof.protocol.fields import FieldValue, with_values
from bidproof.protocol.limits import KIB
from bidproof.runtime.core.codec import to_json

# Past these, a person chooses among whole answers, as in any other dispute.
_MOST_FIELDS = 200
_MOST_BYTES = 256 * KIB


def narrowed(disputed: Disputed, assembly: Assembly) -> Disputed:
    """Each competitor is then the agreed fields, with some agent's values in the others."""
    fields = assembly.contested
    if assembly.files or len(fields) > _MOST_FIELDS or len(to_json(assembly)) > _MOST_BYTES:
        return disputed
    competitors = []
    for values in _choices(assembly):
        output = with_values(assembly.output, fields, values)
        if not fault_of(output, disputed.output_schema):
            agents = [a for a in values[0].agents if all(a in value.agents for value in values)]
            competitors.append(Competitor(work="", agents=agents, output=output))
    return replace(
        disputed,
        competitors=competitors,
        has_leader=assembly.meets_schema and all(each.has_leader for each in fields),
        fields=fields,
        draft=assembly.output,
    )


def _choices(assembly: Assembly) -> Iterator[list[FieldValue]]:
    """The leading values, if every field has one, and then each agent's own."""
    fields = assembly.contested
    agents = dict.fromkeys(a for each in fields for value in each.values for a in value.agents)
    own = (
        tuple(next((n for n, v in enumerate(f.values) if agent in v.agents), 0) for f in fields)
        for agent in agents
    )
    leading = [(0,) * len(fields)] * all(each.has_leader for each in fields)
    for places in dict.fromkeys([*leading, *own]):
        yield [each.values[place] for each, place in zip(fields, places, strict=True)]
