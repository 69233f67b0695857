"""A program that was written against any version keeps working."""

import re

import click
import pytest

from compatibility.interfaces import commands, whole_surface
from compatibility.python_names import Walk
from compatibility.surface import breaks, parse
from compatibility.versions import CURRENT, RECORDED

IMPORTS_OF_0_1_0 = {
    "bidproof": """Advice Agent AgentView Announcement BidproofError Client Compare Conflict
        Consultation Event Failure FileRef Forbidden Invalid Job NeededResult NotFound Notice
        Receipt Report Review SealedBid SetupError SubmissionView Task TaskView TooLarge
        Unauthorized Unavailable Verify check_receipt""",
    "bidproof.campaigns.report": "CampaignRecord report",
    "bidproof.decisions.webhooks": "is_authentic",
    "bidproof_executor": "serve",
    "bidproof_testing": "FaultyAgent Market RunningAgent crashing lying silent slow until",
}

# Two classes that no program imports had one name, so schemas told them apart by their modules.
RENAMED_SINCE_0_1_0 = {
    "bidproof__decisions__views__ReviewView": "ReviewView",
    "bidproof__views__ReviewView": "ResultReview",
    "bidproof.ReviewView": "bidproof.ResultReview",
    '["ReviewView", "list"]': '["ResultReview", "list"]',
}


@pytest.fixture(scope="module")
def today():
    return whole_surface()


def recorded(version):
    text = (version / "surface.txt").read_text(encoding="utf-8")
    if version.name == "0.1.0":
        for old, new in RENAMED_SINCE_0_1_0.items():
            text = text.replace(old, new)
        # It recorded the package of every class, and not which names could be imported.
        text = re.sub(r"(?m)^python bidproof\w*(\.\w+)*\.", "python ", text)
        for module, names in IMPORTS_OF_0_1_0.items():
            text += "".join(f"import {module}.{name}\t{{}}\n" for name in names.split())
    surface = parse(text)
    if version.name == "0.1.0":
        # A handler without a version now has its build for one.
        for name, facts in surface.items():
            if name.endswith(("Agent > handler > version", "Agent > reviewer > version")):
                facts["default"] = "None"
    return surface


@pytest.mark.parametrize("version", RECORDED, ids=lambda path: path.name)
def test_nothing_is_removed_or_changed_incompatibly(today, version):
    if found := list(breaks(recorded(version), today)):
        advice = "Put it back or, if that version is not released yet, run `make fixtures`."
        pytest.fail("\n".join([f"This breaks {version.name}:", *found, advice]), pytrace=False)


def test_every_addition_is_recorded(today):
    known = recorded(CURRENT) if CURRENT in RECORDED else {}
    if new := sorted(name for name in today if today[name] != known.get(name)):
        lines = ["Run `make fixtures` to record these, and commit the result:", *new[:40]]
        pytest.fail("\n".join(lines), pytrace=False)


@pytest.mark.parametrize(
    ("changed", "complaint"),
    [
        (lambda a, b=1, c=2, *, d=3: 0, None),
        (lambda a=0, b=1: 0, None),
        (lambda a: 0, "f > b is gone"),
        (lambda a, b: 0, "f > b is now required"),
        (lambda a, b=1, *, c: 0, "f > c is now required"),
        (lambda a, b=2: 0, "f > b: default was 1, and is 2"),
        (lambda a, c=0, b=1: 0, "f > b: position was 2, and is 3"),
        (lambda a, /, b=1: 0, "f > a: keyword was True, and is None"),
    ],
)
def test_a_signature_may_only_grow(changed, complaint):
    old, new = (dict(Walk().of_function("f", f)) for f in (lambda a, b=1: 0, changed))

    assert list(breaks(old, new))[-1:] == ([complaint] if complaint else [])


@pytest.mark.parametrize(
    ("names", "choices", "complaints"),
    [
        (["--as", "-a"], ["csv", "json", "xlsx"], []),
        (["--format"], ["csv", "json"], ["c > --as is gone"]),
        (["--as"], ["csv"], ["c > --as: choices was ['csv', 'json'], and is ['csv']"]),
    ],
)
def test_a_command_may_only_grow(names, choices, complaints):
    def surface(names, choices):
        option = click.Option(names, type=click.Choice(choices))
        return dict(commands(click.Command("c", params=[option]), "c"))

    assert list(breaks(surface(["--as"], ["csv", "json"]), surface(names, choices))) == complaints
