"""`bidproof decision`: the whole life of a decision."""

import click

from bidproof_cli.commands.decision import consult, define, notify, read, settle

_SECTIONS = {
    "Look": [read.list_decisions, read.show, read.history],
    "Decide": [settle.respond, settle.review, settle.accept_leading],
    "Open and close": [define.create, define.patch, settle.complete, settle.archive],
    "Consult": [
        consult.bind,
        consult.ask,
        consult.thread,
        consult.answer,
        consult.resolve,
        consult.request_facts,
        consult.credential,
        consult.bindings,
    ],
    "Notify": [notify.state, notify.notifications, notify.acknowledge, notify.webhook],
}


class _Sectioned(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for title, commands in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(f"{each.name:{width}}", each.get_short_help_str(80)) for each in commands]
                )


@click.group(cls=_Sectioned, commands=[each for some in _SECTIONS.values() for each in some])
def decision() -> None:
    """Settle disputes, and whatever else waits for a person.

    Start with `bidproof decision show`, which shows the one that has waited longest.
    """
