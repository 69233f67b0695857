"""The keywords of a Python call, and the words that it answers in."""

import inspect
from pathlib import Path
from typing import Literal, get_args, get_origin

import click
import pytest
from pydantic import BaseModel

import bidproof_local
from bidproof import Invalid, Verify
from bidproof.batch.python.call import Call
from bidproof.batch.python.options import HINTS
from bidproof.batch.python.wording import for_python
from bidproof_cli.commands.run import run as command


class Label(BaseModel):
    label: str


def test_the_keywords_are_the_options_of_the_command():
    arguments = inspect.signature(bidproof_local.run).parameters.keys() - {"options"}
    renamed = {"file": "rows", "targets": "agents"}
    options = {renamed.get(each.name, each.name) for each in command.params}
    options.remove("transcripts")  # it only sets BIDPROOF_TRANSCRIPTS for the agents

    assert arguments | HINTS.keys() == options | {"output", "progress"}


def test_a_keyword_has_the_choices_of_its_option():
    for option in command.params:
        if isinstance(option.type, click.Choice):
            (literal,) = (h for h in get_args(HINTS[option.name]) if get_origin(h) is Literal)
            assert get_args(literal) == tuple(option.type.choices)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"budgett": 5}, "there is no option 'budgett'. Did you mean budget?"),
        ({"budget": -1}, "budget= is -1; give a whole number"),
        ({"budget": True}, "budget= is True"),
        ({"limit": 0}, "limit=0: "),
        ({"fresh": "no"}, "fresh='no': "),
        ({"timeout": "soon"}, "timeout=: "),
        ({"verify": "majority"}, "give a dict"),
        ({"verify": {"on_tye": "majority"}}, "verify=: on_tye: unknown field"),
        ({"output": "results.csv"}, "give a pydantic class"),
        ({"output": Label(label="a")}, "give a pydantic class"),
        ({"output_schema": "absent.json"}, "No such file"),
        ({"out": "results.xlsx"}, 'out="results.xlsx": results are written as'),
        ({"out": 5}, "give a path"),
        ({"attach_from": Path("absent")}, "no such file or folder"),
        ({"encoding": "cp1252"}, "the rows are not a path"),
        ({"id_column": "key"}, "rows: row 1: id_column= names 'key'"),
        ({"agents": []}, "agents= is empty"),
        ({"agents": "absent.toml"}, "there is no file absent.toml"),
        ({"agents": [print]}, "is no Agent"),
        ({"agents": {"Big One": None}}, "cannot be a name"),
        ({"agents": "absent.toml", "copies": 0}, "copies=0"),
    ],
)
def test_a_wrong_keyword_is_refused_by_name_before_anything_starts(
    keywords, message, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)

    with pytest.raises(Invalid) as refusal:
        bidproof_local.run([{"n": 1}], "work", **keywords)

    assert message in str(refusal.value)
    assert not list(tmp_path.iterdir())


def test_none_leaves_a_limit_as_it_is_and_the_word_lifts_it():
    options = {"budget": None, "max_runs": "none", "max_spend": 0.5, "stop_early": False}

    limits = Call([], "work", None, options).options["limits"]

    assert limits == {"max_runs": None, "max_spend": 0.5, "stop_early": False}


def test_a_verify_object_is_the_same_as_its_dict():
    options = Call([], "work", None, {"verify": Verify(on_tie="majority")}).options

    assert options["verify"] == {"on_tie": "majority"}


@pytest.mark.parametrize(
    ("hint", "worded"),
    [
        ("run the same command with a higher --budget", "make the same call with a higher budget="),
        (
            "--max-runs 5 is kept; --max-runs none lifts",
            'max_runs=5 is kept; max_runs="none" lifts',
        ),
        ("(--retry-failed tries again)", "(retry_failed=True tries again)"),
        ("""with --verify '{"method": "none"}'""", 'with verify={"method": "none"}'),
        ("pass --encoding cp1252.", 'pass encoding="cp1252".'),
        ("pass --separator ';' or --header-line 3", "pass separator=';' or header_line=3"),
        ("git failed: unknown --frobnicate 3", "git failed: unknown --frobnicate 3"),
    ],
)
def test_hints_name_keywords_and_not_flags(hint, worded):
    assert for_python(hint) == worded
