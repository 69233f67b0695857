"""The options that set a submission's limits."""

import click

from bidproof_cli.common.options import stacked

limit_options = stacked(
    click.option("--budget", metavar="CREDITS", help="The most credits to pay in all, or none."),
    click.option("--max-runs", metavar="N", help="The most runs and checks, paid or not, or none."),
    click.option("--max-tokens", metavar="N", help="The most model tokens, paid or not, or none."),
    click.option(
        "--max-spend", metavar="AMOUNT", help="The most money at the agents' prices, or none."
    ),
    click.option(
        "--stop-early/--no-stop-early",
        default=None,
        help="Pause if most of any 50 tasks in a row fail.  [default: on]",
    ),
)
