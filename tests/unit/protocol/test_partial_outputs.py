import pytest

from bidproof.errors import Invalid
from bidproof.protocol.compare import Compare
from bidproof.protocol.partial_outputs import whole_output

GIVEN = {"label": "theirs", "why": "it is theirs", "score": 0.7}
LABEL = Compare(only=["/label"])


@pytest.mark.parametrize(
    ("schema", "rest"),
    [
        (None, {}),
        ({"required": ["label"]}, {}),
        ({"required": ["label", "why"]}, {"why": ""}),
        ({"required": ["why", "score"]}, {"why": "", "score": 0.7}),
        (
            {"required": ["why"], "properties": {"why": {"minLength": 1}}},
            {"why": "it is theirs", "score": 0.7},
        ),
    ],
)
def test_a_compared_part_is_completed_only_as_far_as_the_schema_demands(schema, rest):
    assert whole_output({"label": "mine"}, [GIVEN], LABEL, schema) == {"label": "mine"} | rest


def test_a_part_that_breaks_the_schema_is_blamed_and_not_the_parts_that_it_lacks():
    schema = {"required": ["why"], "properties": {"label": {"enum": ["theirs"]}}}

    with pytest.raises(Invalid, match="mine"):
        whole_output({"label": "mine"}, [GIVEN], LABEL, schema)
