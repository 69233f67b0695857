"""`bidproof decision`: the whole life of a decision."""

import click

from bidproof_cli.decisions import consulting, defining, looking, notifying, settling

_SECTIONS = {
    "Look": [looking.list_decisions, looking.show, looking.history],
    "Decide": [settling.respond, settling.review, settling.accept_leading],
    "Open and close": [defining.create, defining.patch, settling.complete, settling.archive],
    "Consult": [
        consulting.bind,
        consulting.ask,
        consulting.thread,
        consulting.answer,
        consulting.resolve,
        consulting.request_facts,
        consulting.credential,
        consulting.bindings,
    ],
    "Notify": [notifying.state, notifying.notifications, notifying.acknowledge, notifying.webhook],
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
