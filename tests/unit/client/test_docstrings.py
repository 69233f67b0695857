"""What users call explains itself in their editor."""

import ast
import inspect
import textwrap

import pytest

import bidproof
from bidproof.campaigns.report import report
from bidproof.client.admin import Operations
from bidproof.client.campaigns import Campaign, Evidence
from bidproof.client.decisions import Decisions
from bidproof.client.log import Log
from bidproof.client.submission import Submission
from bidproof.client.tokens import Tokens
from bidproof.decisions.webhooks import is_authentic
from bidproof.proofs.receipts import Checked
from bidproof_executor import serve
from bidproof_testing import FaultyAgent, crashing, lying, silent, slow, until

EXPORTED = [getattr(bidproof, name) for name in bidproof.__all__]
PUBLIC = [
    *(each for each in EXPORTED if each.__module__.split(".")[1] in ("agent", "client")),
    *(Campaign, Decisions, Evidence, Log, Operations, Submission, Tokens),
    *(bidproof.Receipt, bidproof.check_receipt, Checked, is_authentic, report, serve),
    *(FaultyAgent, crashing, lying, silent, slow, until),
]


@pytest.mark.parametrize("public", PUBLIC, ids=lambda public: public.__name__)
def test_it_has_a_docstring_and_so_has_each_of_its_public_methods(public):
    # Read from the source, since a dataclass makes up a `__doc__` of its own.
    (definition,) = ast.parse(textwrap.dedent(inspect.getsource(public))).body
    members = definition.body if inspect.isclass(public) else []
    # By name, so that an implementation replaces its overloads.
    named = {node.name: node for node in (definition, *members) if hasattr(node, "name")}

    bare = [name for name, node in named.items() if name[0] != "_" and not ast.get_docstring(node)]

    assert bare == []
