"""The plugin as another project meets it: in a pytest process of that project's own."""

import re

import pytest
from support.paths import ROOT

USES_THE_MARKET = """
async def {name}(market):
    assert await asyncio.wait_for(market.client.agents(), 30) == []
"""


def python_in(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.fixture
def run_pytest(pytester):
    # These two have no part in it, and are slow to load.
    unused = ("-pno:hypothesispytest", "-pno:schemathesis")

    def run_pytest(*arguments, asserts="plain"):
        """To rewrite asserts, pytest compiles all its plugins anew."""
        options = (*unused, f"--assert={asserts}")
        return pytester.runpytest_subprocess(*options, *arguments, timeout=150)

    return run_pytest


def test_the_guides_examples_pass_unconfigured_and_a_failure_tells_its_story(pytester, run_pytest):
    first, second = python_in("docs/guides/testing.md")
    pytester.makepyfile(
        count=python_in("docs/getting-started/quickstart.md")[0],
        test_first=first,
        test_second=second,
        test_stuck="""
        async def test_stuck(market):
            task = await market.client.submit("juggle", id="three-balls")
            assert task.status == "accepted"
        """,
    )

    result = run_pytest("-rP", asserts="rewrite")

    result.assert_outcomes(passed=3, failed=1)
    result.stdout.fnmatch_lines(
        ["*Captured stdout teardown*", "*three-balls*", "*no agent*juggle*"]
    )
    assert result.stdout.str().count("Captured stdout teardown") == 1, "only a failure tells one"


@pytest.mark.parametrize("mode", ["auto", "strict"])
def test_the_market_runs_on_whichever_loop_runs_the_test(pytester, run_pytest, mode):
    pytester.makeini(f"""
        [pytest]
        asyncio_mode = {mode}
        asyncio_default_fixture_loop_scope = session
        asyncio_default_test_loop_scope = module
    """)
    marks = ["", "@pytest.mark.asyncio(loop_scope='function')"]
    marks += ["@pytest.mark.anyio"] * (mode == "strict")
    tests = (mark + USES_THE_MARKET.format(name=f"test_{n}") for n, mark in enumerate(marks))
    pytester.makepyfile("import asyncio, pytest\n" + "\n".join(tests))

    run_pytest().assert_outcomes(passed=len(marks))


def test_a_run_that_does_not_ask_for_the_market_imports_none_of_it(pytester, run_pytest):
    pytester.makepyfile("""
        import sys

        def test_modules():
            assert "bidproof_testing.plugin" in sys.modules
            ours = {name for name in sys.modules if name.startswith("bidproof")}
            others = {name for name in ours if not name.startswith("bidproof_testing")}
            assert others == set()
    """)

    run_pytest().assert_outcomes(passed=1)


def test_without_pytest_asyncio_other_tests_run_and_the_fixture_says_what_to_install(
    pytester, run_pytest
):
    pytester.makepyfile(
        pytest_asyncio="raise ModuleNotFoundError('pytest_asyncio')",
        test_it="def test_other(): pass\n" + USES_THE_MARKET.format(name="test_market"),
    )

    result = run_pytest("-pno:asyncio")

    result.assert_outcomes(passed=1, errors=1)
    result.stdout.fnmatch_lines(["*needs pytest-asyncio*install bidproof[[]testing[]]"])
