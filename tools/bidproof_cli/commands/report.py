import click

from bidproof.batch.bill import bill
from bidproof.batch.report import report_of, report_page
from bidproof_cli.common.any_market import with_any_market
from bidproof_cli.common.options import json_option
from bidproof_cli.output.terminal import echo_json, echo_lines


@click.command()
@click.argument("submission")
@click.option("--html", is_flag=True, help="Print it as a page with charts, to hand on.")
@json_option
def report(submission: str, html: bool, as_json: bool) -> None:
    """Tell a batch's rows by basis, its accuracy if that was measured, and its cost."""
    found = with_any_market(lambda client, _: report_of(client, submission))
    if html:
        click.echo(report_page(found).encode())
    elif as_json:
        echo_json(found)
    else:
        bases = ", ".join(f"{count:,} {basis}" for basis, count in found.by_basis.items())
        rows = [f"Rows by basis: {bases or 'none'}", *found.fields.lines()]
        echo_lines([*rows, *found.accuracy, *bill(found.cost)])
