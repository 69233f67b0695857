import re
from pathlib import Path

import pytest

from bidproof import Invalid
from bidproof.protocol.tasks import Terms
from bidproof_executor.loader import load_agent
from bidproof_local.agents.describe import inspect
from bidproof_local.agents.policy import check_satisfiable
from bidproof_local.agents.targets import LocalAgent, line_up

WORK = "[agent.a.capability.work]\n"
CAT = WORK + 'command = ["cat"]\n'
LLM = 'llm = {base_url = "http://127.0.0.1:9/v1", model = "m", prompt = "Say {text}"}\n'


@pytest.fixture
def file(tmp_path):
    (tmp_path / "work.py").write_text("def work(job):\n    import helper\n    return helper.N\n")
    (tmp_path / "helper.py").write_text("N = 1\n")
    (tmp_path / "checks").mkdir()
    (tmp_path / "checks/one.sh").write_text("true\n")

    def write(text):
        (tmp_path / "agents.toml").write_text(text)
        return tmp_path / "agents.toml"

    return write


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "agent: Field required"),
        ("[agent.a", "Expected ']'"),
        ("[agent.a]", "agent.a: needs a capability"),
        (CAT.replace(".a.", ".A."), "agent.A: String should match"),
        (CAT.replace(".a.", ".b."), "has no [agent.a]; its agents are b"),
        ("[agent.a]\nslots = 0\n" + CAT, "agent.a.slots:"),
        (WORK, "agent.a.capability.work: needs exactly one of"),
        (CAT + LLM, "agent.a.capability.work: needs exactly one of"),
        (CAT + "prise = 1", "agent.a.capability.work.prise: unknown field"),
        (CAT + "price = 0.5", "agent.a.capability.work.price:"),
        (CAT + "processes = true", "work: processes goes only with python"),
        (CAT + 'pass_env = ["BIDPROOF_CREDS"]', "work.pass_env.0: BIDPROOF_ variables"),
        (CAT + 'pass_env = ["NEVER_SET"]', "work.command: pass_env names NEVER_SET"),
        (WORK + 'command = "cat | wc"', "work.command: must be a list"),
        (WORK + 'command = ["no-such"]', "work.command: 'no-such' is not on the PATH"),
        (WORK + 'command = ["./work.py"]', "work.command: './work.py' is not an executable"),
        (WORK + 'python = "work.py"', "work.python: must look like"),
        (WORK + 'python = "gone.py:work"', "work.python: there is no file"),
        (WORK + 'python = "work.py:play"', "defines no function play"),
        (WORK + 'python = "work.py:play"\nprocesses = true', "defines no function play"),
        (WORK + LLM.replace("model", "modle"), "work.llm.modle: unknown field"),
        (
            f"{CAT}score = 1\n{CAT.replace('capability', 'reviewer')}score = 0.5",
            "agent.a: capability.work.score and reviewer.work.score must be equal",
        ),
    ],
)
def test_a_mistake_is_reported_with_its_key(file, text, message):
    with pytest.raises(Invalid, match=f"agents.toml.*{re.escape(message)}"):
        load_agent(file(text), "a")


def test_an_agent_loads_no_other_agents_code(file, tmp_path):
    (tmp_path / "theirs.py").write_text("raise RuntimeError('loaded')")
    path = file(CAT + 'price = 7\n[agent.b.capability.work]\npython = "theirs.py:work"')

    assert load_agent(path, "a").quotes["work"].price == 7
    with pytest.raises(Invalid, match="RuntimeError: loaded"):
        load_agent(path, "b")


@pytest.mark.parametrize(
    ("handler", "edited"),
    [
        ('python = "work.py:work"', ["work.py", "helper.py"]),
        ('command = ["cat", "work.py"]', ["helper.py"]),
        ('command = ["ls", "checks"]', ["checks/one.sh"]),
    ],
)
def test_an_edit_to_the_code_is_a_new_version_and_new_terms_are_not(
    file, tmp_path, handler, edited
):
    def version(more=""):
        return inspect(file(f"{WORK}{handler}\n{more}"), "a").builds["work"]

    before = version()
    (tmp_path / "checks/.cache").write_text("left by a run")
    assert version("price = 9\nslots = 2") == before
    versions = {before}
    for name in edited:
        with (tmp_path / name).open("a") as code:
            code.write("\nprint('edited')\n")
        versions.add(version())
    assert len(versions | {version('version = "2.1"')}) == len(edited) + 2


def test_a_definition_follows_meaning_and_not_comments_slots_prices_or_pace(file):
    before = line_up([file(WORK + LLM)], copies=3).definition
    paced = LLM.replace('"m"', '"m", requests_per_minute = 5')

    same = f"# faster\n[agent.a]\nslots = 9\n{WORK}price = 3\n{paced}"
    assert line_up([file(same)], copies=3).definition == before
    assert line_up([file(WORK + LLM.replace("Say", "Shout"))], copies=3).definition != before


def local(name, owner=None, price=1, review_price=None, score=1):
    prices = {} if price is None else {"work": price}
    review_prices = {} if review_price is None else {"work": review_price}
    return LocalAgent(
        name, owner or name, Path("agents.toml"), prices, [], review_prices, {"work": score}
    )


WRITER = local("writer", score=0.8)
CRITIC = local("critic", price=None, review_price=5)
REVIEW = {"verify": {"method": "review", "min_verifiers": 1}}
BOTH = {"verify": {"method": "both", "min_verifiers": 1}}


@pytest.mark.parametrize(
    ("terms", "others"),
    [
        (REVIEW, [CRITIC]),
        (BOTH, [local("peer", review_price=1)]),
        ({"min_score": 0.8}, [local("low", score=0.1), local("lower", score=0)]),
    ],
)
def test_a_policy_that_enough_owners_can_serve_is_allowed(terms, others):
    terms = Terms.from_python({"capability": "work", **terms})
    check_satisfiable(terms, [WRITER, *others])
    with pytest.raises(Invalid):
        check_satisfiable(terms, [WRITER, *others[1:]])


@pytest.mark.parametrize(
    ("terms", "others", "reason"),
    [
        (REVIEW, [local("peer")], "needs 1 owner with a reviewer"),
        (REVIEW, [local("twin", "writer", None, 1)], "besides the executor's, but has 0"),
        ({**REVIEW, "max_price": 2}, [CRITIC], "within a max_price of 2"),
        (BOTH, [CRITIC, local("peer")], "both a handler and a reviewer"),
        ({"min_score": 0.9}, [CRITIC], "the best score for work is 0.8"),
    ],
)
def test_a_policy_without_the_reviewers_or_score_it_needs_is_refused(terms, others, reason):
    with pytest.raises(Invalid, match=reason):
        check_satisfiable(Terms.from_python({"capability": "work", **terms}), [WRITER, *others])


@pytest.mark.parametrize(
    ("terms", "others", "advice"),
    [
        ({}, [], 'to the TOML file, or accept results unchecked with .*"method": "none"'),
        ({}, [local("peer")], 'to the TOML file, or put "min_verifiers": 1 in --verify'),
        ({}, [CRITIC], 'use your reviewers with .*"method": "review"'),
        ({"verify": {"method": "review"}}, [CRITIC], '"min_verifiers": 1'),
        ({}, [LocalAgent("copy", "copy", Path("work.py"), {"work": 1}, [])], "with --copies"),
    ],
)
def test_too_few_agents_are_refused_with_advice_that_fits_them(terms, others, advice):
    with pytest.raises(Invalid, match=advice):
        check_satisfiable(Terms.from_python({"capability": "work", **terms}), [WRITER, *others])


def test_under_confidence_two_owners_are_the_least_whatever_min_verifiers_says():
    terms = Terms(capability="work", verify={"confidence": 0.9, "min_verifiers": 4})
    agents = [LocalAgent(name, name, Path("work.py"), {"work": 1}, []) for name in ("ann", "bob")]
    check_satisfiable(terms, agents)
    with pytest.raises(Invalid, match="needs 2 independent agents"):
        check_satisfiable(terms, agents[:1])


@pytest.mark.parametrize(
    ("section", "fields"),
    [("capability", ["Ticket text", "result"]), ("reviewer", ["Ticket text"])],
)
def test_a_model_offers_the_fields_that_its_prompt_names(file, section, fields):
    prompt = '{Ticket text} {input} {{kept}} {"label": 1} {result} {Ticket text}'
    llm = LLM.replace('"Say {text}"', f"'{prompt}', system = 'Sent as {{written}}'")
    agent = load_agent(file(f"[agent.a.{section}.work]\n{llm}"), "a")
    assert agent.quotes["work"].input_fields == fields
