import csv
import runpy
import sys
from dataclasses import replace

import pytest
from support.paths import ROOT

from bidproof import Failure, Invalid, Job, NeededResult, NotFound, Report, TaskView

sys.path.insert(0, str(ROOT / "examples" / "due_diligence"))

import honest
import liar
from companies import read_companies
from demo import conclude
from diligence.plan import plan
from diligence.table import FIGURES
from support.paths import ROOT

MADE_UP = ROOT / "examples/due_diligence/made_up_companies.csv"
SP500 = ROOT.parent / "shared/data/companies/constituents-financials.csv"
RESEARCH = ["market_research", "financial_analysis", "operating_risk"]

needs_sp500 = pytest.mark.skipif(not SP500.exists(), reason="../shared has no S&P 500 table")


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def edited(symbol, cells):
    return [row | cells if row["Symbol"] == symbol else row for row in rows_of(MADE_UP)]


def as_need(capability, report):
    return NeededResult(
        id=capability,
        result_hash="",
        capability=capability,
        output=report.model_dump(),
        agent="someone",
        round=1,
        basis="consensus",
    )


def study(symbol, rows=None, lies_in=None):
    """Each capability's report, with the tasks run in order and nothing verified."""
    reports, needs = {}, {}
    for task in plan(rows or rows_of(MADE_UP), symbol):
        agent = liar.agent if task.capability == lies_in else honest.agent
        job = Job(input=task.input, needs=[needs[id] for id in task.needs])
        reports[task.capability] = agent.skills[task.capability].handler(job)
        needs[task.id] = as_need(task.capability, reports[task.capability])
    return reports


def text_of(report):
    return " ".join([report.summary, *report.findings])


def test_share_and_concentration_follow_from_implied_revenue():
    # Revenues are 6.0, 9.5, 3.75 and 2.55 billion.
    text = text_of(study("ANVL")["market_research"])
    assert "ranks 2 of 4 in Industrial Machinery" in text
    assert "27.5% of the group's $21.8B" in text
    assert "index 3,089" in text
    assert "left out for lack of figures: Gasketon" in text


@pytest.mark.parametrize("symbol", ["CRMB", "CRMC", "PKLE"])
def test_a_company_with_two_share_classes_counts_once(symbol):
    assert "the group's $15.2B" in text_of(study(symbol)["market_research"])


def test_valuation_and_margin_are_set_against_the_median_peer():
    report = study("ANVL")["financial_analysis"]
    assert "Price/earnings is 21.0, against a median of 24.0 for 3 peers." in report.findings
    assert "EBITDA margin is 19.2%, against a median of 16.7% for 3 peers." in report.findings
    assert "below its peers on 3 of 3 multiples" in report.summary


def test_findings_change_with_the_table():
    rows = edited("ANVL", {"Price/Earnings": "60", "Price/Sales": "4.2"})
    reports = study("ANVL", rows)
    assert "above its peers on 2 of 3 multiples" in reports["financial_analysis"].summary
    assert "ranks 3 of 4" in reports["market_research"].summary


def test_earnings_close_to_ebitda_are_flagged():
    assert "over 90% of EBITDA at Oatenby Mills" in text_of(study("PKLE")["financial_analysis"])


def test_a_loss_has_no_multiple_even_where_the_table_gives_one():
    reports = study("HLXQ", edited("HLXQ", {"Price/Earnings": "4"}))
    assert "Price/earnings cannot be stated" in text_of(reports["financial_analysis"])
    assert "It lost $2.35 a share." in reports["operating_risk"].findings


@pytest.mark.parametrize(
    ("symbol", "drawdown", "warnings"),
    [
        ("ANVL", "18.0%", "no warning."),
        ("HLXQ", "69.9%", "a deep drawdown, a loss and negative EBITDA."),
        ("PKLE", "35.9%", "a deep drawdown, negative equity and an uncovered dividend."),
    ],
)
def test_risk_gives_the_drawdown_and_names_each_warning(symbol, drawdown, warnings):
    summary = study(symbol)["operating_risk"].summary
    assert summary.startswith(f"The share is {drawdown} below its 52-week high")
    assert summary.endswith(warnings)


def test_a_price_outside_its_range_is_called_stale():
    rows = edited("ANVL", {"Price": "200"})
    assert "may be stale" in text_of(study("ANVL", rows)["operating_risk"])


@pytest.mark.parametrize("cell", ["", "n/a", "nan", "inf"])
def test_a_cell_without_a_number_is_reported_as_missing(cell):
    reports = study("ANVL", edited("ANVL", {"EBITDA": cell}))
    assert "The table has no figure for EBITDA." in reports["operating_risk"].findings
    assert "EBITDA margin cannot be stated" in text_of(reports["financial_analysis"])


@pytest.mark.parametrize("cell", ["", "0", "-1"])
@pytest.mark.parametrize("column", FIGURES)
def test_no_single_odd_figure_stops_the_report(column, cell):
    report = study("ANVL", edited("ANVL", {column: cell}))["executive_synthesis"]
    assert f"ANVL[{column}]={cell}" in report.evidence_ids


def test_a_company_without_peers_is_not_given_the_whole_market():
    reports = study("ZPLN")
    assert "no peer in Airships" in reports["market_research"].summary
    assert "%" not in text_of(reports["market_research"])
    assert "cannot be compared" in reports["financial_analysis"].summary


def test_an_unknown_symbol_is_refused_with_a_suggestion():
    with pytest.raises(NotFound, match=r"'anvil'. Try ANVL \(Anvilworth Tools\)"):
        plan(rows_of(MADE_UP), "anvil")


def test_a_handler_gives_back_a_task_whose_company_is_not_in_its_rows():
    job = Job(input={"symbol": "NOPE", "rows": rows_of(MADE_UP)})
    with pytest.raises(Failure, match="NOPE") as failure:
        honest.agent.skills["market_research"].handler(job)
    assert failure.value.failure_class == "dependency_failure"


def test_each_task_gets_only_what_it_needs_and_names_its_goal():
    *steps, goal = plan(rows_of(MADE_UP), "hlxq")
    market, _, risk, _ = (step.input["rows"] for step in steps)
    assert [row["Symbol"] for row in market] == ["HLXQ", "PTRI"]
    assert set(market[0]) == {"Symbol", "Name", "Sector", "Market Cap", "Price/Sales"}
    assert [row["Symbol"] for row in risk] == ["HLXQ"]
    assert "rows" not in goal.input
    assert {step.parent for step in steps} == {goal.id}
    assert goal.needs == [step.id for step in steps]


@pytest.mark.parametrize(
    ("capability", "fault"),
    [
        ("market_research", "the table has ANVL[Market Cap]=12600000000"),
        ("financial_analysis", "the table has ANVL[EBITDA]=1150000000"),
        ("operating_risk", "the table has ANVL[52 Week High]=102.40"),
    ],
)
def test_a_wrong_figure_is_reported_and_its_section_withheld(capability, fault):
    reports = study("ANVL", lies_in=capability)
    check, final = reports["evidence_verification"], reports["executive_synthesis"]
    assert check.summary.startswith("The table contradicts 1 of")
    assert fault in text_of(check)
    assert fault in text_of(final)
    assert "withheld" in final.summary
    for name in RESEARCH:
        assert (reports[name].summary in final.summary) == (name != capability)


@pytest.mark.parametrize("id", ["NOPE[Price]=1", "ANVL[Morale]=high", "trust me"])
def test_a_citation_of_nothing_in_the_table_is_reported(id):
    report = Report(title="t", summary="s", findings=["f"], evidence_ids=[id])
    job = Job(
        input={"symbol": "ANVL", "rows": rows_of(MADE_UP)},
        needs=[as_need(capability, report) for capability in RESEARCH],
    )
    check = honest.agent.skills["evidence_verification"].handler
    assert f"operating_risk cites {id}, but the table has no such cell." in check(job).findings

    for needs in (job.needs[:2], job.needs * 2):
        with pytest.raises(Failure, match="needs one") as failure:
            check(replace(job, needs=needs))
        assert failure.value.failure_class == "dependency_failure"


@pytest.mark.parametrize("capability", RESEARCH)
def test_the_liar_is_cheapest_and_differs_on_every_made_up_company(capability):
    assert liar.agent.skills[capability].quote.price < honest.agent.skills[capability].quote.price
    for symbol in (row["Symbol"] for row in rows_of(MADE_UP)):
        assert study(symbol, lies_in=capability)[capability] != study(symbol)[capability]


@pytest.mark.parametrize("table", [MADE_UP, pytest.param(SP500, marks=needs_sp500)])
def test_every_company_gets_a_report_whose_evidence_holds(table):
    rows = rows_of(table)
    for row in rows:
        report = study(row["Symbol"], rows)["executive_synthesis"]
        assert report.findings[-1].endswith("cited cells match the table."), row["Symbol"]


@pytest.mark.parametrize(
    ("lies_in", "basis", "verdict"),
    [
        (None, "consensus", "VERIFIED: all 5 tasks"),
        (None, "unverified", "NOT VERIFIED: market_research is accepted, without a consensus"),
        ("operating_risk", "consensus", "NOT VERIFIED: the table contradicts what operating_risk"),
    ],
)
def test_the_demo_shows_a_report_only_with_consensus_and_true_evidence(
    capsys, lies_in, basis, verdict
):
    common = {"requester": "admin", "status": "accepted", "round": 1, "revision": 1}
    done = {
        capability: TaskView(
            id=capability,
            capability=capability,
            basis=basis,
            input={"symbol": "ANVL"},
            output=report.model_dump(),
            **common,
        )
        for capability, report in study("ANVL", lies_in=lies_in).items()
    }
    verified = conclude(done)
    said = capsys.readouterr().out
    assert " ".join(said.strip().split("\n\n")[-1].split()).startswith(verdict)
    assert verified == verdict.startswith("VERIFIED") == ("Due diligence" in said)


def test_a_table_saved_with_a_title_semicolons_and_decimal_commas_reads_the_same(tmp_path):
    saved = MADE_UP.read_text().replace(",", ";").replace(".", ",")
    path = tmp_path / "my companies.csv"
    path.write_text(f"Watch list\n\n{saved}", encoding="utf-8-sig", newline="\r\n")
    assert read_companies(path) == read_companies(MADE_UP)


def test_formatted_numbers_are_read_as_numbers(tmp_path):
    path = tmp_path / "formatted.csv"
    path.write_text(
        MADE_UP.read_text().replace("12600000000", '"$12,600,000,000"').replace("0.018", "1.8%")
    )
    assert read_companies(path) == read_companies(MADE_UP)


def test_one_stray_decimal_comma_changes_no_other_cell(tmp_path):
    path = tmp_path / "stray.csv"
    path.write_text(MADE_UP.read_text().replace("84.00", '"84,5"'))
    first, *others = read_companies(path)
    assert (first["Price"], others) == ("84,5", read_companies(MADE_UP)[1:])


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("EBITDA", "Profit", "no column for EBITDA"),
        ("COGS", "ANVL", "2 rows have the symbol ANVL"),
        ("COGS", "", "a row has no symbol"),
    ],
)
def test_an_unusable_table_is_refused_with_the_reason(tmp_path, old, new, reason):
    path = tmp_path / "broken.csv"
    path.write_text(MADE_UP.read_text().replace(old, new))
    with pytest.raises(Invalid, match=rf"broken\.csv: .*{reason}"):
        read_companies(path)


@pytest.fixture(scope="module")
def valuation():
    agent = runpy.run_path(str(ROOT / "examples/valuation.py"))["agent"]
    return lambda row: agent.skills["valuation"].handler(Job(input=row))


def test_valuation_gives_figures_where_it_can_and_null_for_blanks(valuation):
    values = {row["Symbol"]: valuation(row) for row in rows_of(MADE_UP)}
    assert values["ANVL"] == {
        "symbol": "ANVL",
        "earnings_yield": 0.0476,
        "revenue": 6e9,
        "ebitda_margin": 0.1917,
    }
    assert values["HLXQ"]["earnings_yield"] == -0.25
    assert set(values["GSKT"].values()) == {"GSKT", None}


@needs_sp500
def test_valuation_answers_for_each_of_the_503_companies(valuation):
    revenues = [valuation(row)["revenue"] for row in rows_of(SP500)]
    assert (len(revenues), revenues.count(None)) == (503, 34)
