import pytest

from bidproof import Invalid
from bidproof.batch.columns import check_columns


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (["id", "body"], "'tiny' needs the column 'ticket_text', but .* only 'id', 'body'. Rename"),
        (["id", "Ticket_Text"], "'Ticket_Text' differs from 'ticket_text' only in case"),
        (["id", "ticket text"], "'ticket text' differs from 'ticket_text' only in spacing"),
        ([], "needs the columns 'id', 'ticket_text', but the rows have no columns"),
    ],
)
def test_a_missing_column_is_named_with_its_agent_and_any_near_match(columns, message):
    wanted = {"any": [], "tiny": ["id", "ticket_text"]}
    check_columns(["ticket_text", "id", *columns], wanted)
    with pytest.raises(Invalid, match=message):
        check_columns(columns, wanted)
