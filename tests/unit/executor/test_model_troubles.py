import json

import pytest

from bidproof_executor.handlers.llm.troubles import Complaint, sort

OVER_QUOTA = "You exceeded your current quota, please check your plan and billing details."


def whose(status, message, /, prompt="", **fields):
    body = json.dumps({"error": {"message": message, **fields}}).encode()
    return sort(Complaint.read(status, body), prompt, "KEY")[0]


@pytest.mark.parametrize(
    ("status", "message", "fields", "expected"),
    [
        (429, "Rate limit reached. Add a payment method under billing.", {}, "moment"),
        (429, OVER_QUOTA, {"status": "RESOURCE_EXHAUSTED"}, "moment"),
        (529, "Overloaded", {}, "moment"),
        (200, "Provider returned error", {"code": 429}, "moment"),
        (504, "The upstream took too long", {}, "unclear"),
        (500, "crashed", {}, "unclear"),
        (429, "Request too large for m on tokens per min", {"code": "rate_limit_exceeded"}, "row"),
        (400, "Too much", {"code": "context_length_exceeded"}, "row"),
        (403, "Your input was flagged", {}, "row"),
        (404, "No endpoints found that support image input", {}, "row"),
        (400, "Something else", {}, "row"),
        (429, "No", {"code": "insufficient_quota"}, "agent"),
        (429, OVER_QUOTA, {}, "agent"),
        (402, "Insufficient Balance", {}, "agent"),
        (400, "Your credit balance is too low", {}, "agent"),
        (400, "API key not valid. Please pass a valid API key.", {}, "agent"),
        (400, "Model Not Exist", {}, "agent"),
        (404, 'model "llama" not found, try pulling it first', {}, "agent"),
        (400, "Unrecognized request argument supplied: sed", {}, "agent"),
    ],
)
def test_an_answer_is_sorted_by_whose_trouble_it_is(status, message, fields, expected):
    assert whose(status, message, **fields) == expected


def test_a_rows_text_that_the_server_quotes_stops_no_agent():
    text = "My card was declined: insufficient funds"
    assert whose(400, f"Cannot parse {text!r}", prompt=text) == "row"
