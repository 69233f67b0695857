"""The figures as Markdown tables, and each target with its measured ratio."""

import operator
from typing import NamedTuple

from bench.speed.measuring import AGENTS, STUCK_TASKS

_VERSIONS = ("bidproof", "release")
# Rates that count only as shares of the Python API's.
_CONDITIONS = ("history", "backlog", "connected", "at work")
_HOLDS = {"at least": operator.ge, "at most": operator.le, "under": operator.lt}


class Target(NamedTuple):
    measure: str
    measured: float | None
    relation: str
    limit: float
    form: str = "{:.2f}x"

    @property
    def is_met(self):
        return _HOLDS[self.relation](self.measured, self.limit)


def targets(figures, tasks):
    """Those that were measured."""

    def ratio(kind, one, other):
        above, below = figures.median(kind, one), figures.median(kind, other)
        return above / below if above and below else None

    def against(peer, times):
        measured = ratio("rate", "bidproof", peer)
        return Target(f"Throughput against {peer}", measured, "at least", times)

    def kept(words, name, share):
        return Target(words, ratio("rate", name, "Python API"), "at least", share, "{:.0%}")

    def of_release(words, kind, share):
        ours, theirs = (figures.median(f"{each} {kind}", "all") for each in _VERSIONS)
        return Target(f"{words}, against the release", ours and ours / theirs, "at most", share)

    early, late = figures.medians("early memory"), figures.medians("late memory")
    largest = max([*early.values(), *late.values()], default=0) / 1e6 or None
    growth = max((late[service] / early[service] for service in late), default=None)
    lone = ratio("lone", "bidproof", "DBOS queue")
    stuck = f"{STUCK_TASKS:,} tasks stuck"
    imported = figures.median("services imported")
    beside_readers = ratio("writer", "beside readers", "quiet")
    every = [
        against("DBOS steps", 5),
        against("PgQueuer grouped", 0.7),
        against("DBOS queue", 10),
        against("PgQueuer plain", 2),
        Target("One task alone, against DBOS queue", lone, "at most", 1 / 3),
        of_release("CPU for a task", "cpu", 0.5),
        of_release("Stored bytes for a task", "bytes", 2 / 3),
        kept(f"Throughput with {100 * tasks:,} finished tasks stored", "history", 0.8),
        kept(f"Throughput with {10 * tasks:,} tasks waiting", "backlog", 0.8),
        kept(f"Throughput with {AGENTS} agents connected and {stuck}", "connected", 0.7),
        kept(f"The same, with all {AGENTS} sharing the work", "at work", 0.7),
        Target("The writer's CPU beside a download and an audit", beside_readers, "under", 1.1),
        *(
            Target(
                f"Slots kept busy by handlers that wait, {when}", share, "at least", 0.9, "{:.1%}"
            )
            for when, share in figures.medians("busy slots").items()
        ),
        Target("Memory of the largest service", largest, "under", 200, "{:.0f} MB"),
        Target(f"Its growth from {tasks:,} to {10 * tasks:,} tasks", growth, "at most", 1.1),
        Target("Idle, as a share of one core", figures.median("idle"), "under", 0.03, "{:.1%}"),
        Target("Services that `--help` and `status` import", imported, "at most", 0, "{:.0f}"),
        Target("`run` of one row, against the release", ratio("run", *_VERSIONS), "at most", 0.5),
    ]
    return [target for target in every if target.measured is not None]


def tables(figures, tasks):
    rates, lone = figures.medians("rate"), figures.medians("lone")
    yield _table(
        ["System", "Tasks/s", "Slowest to fastest", "bidproof's ratio", "One alone, ms"],
        [
            (
                name,
                f"{rates[name]:,.0f}",
                "{:,.0f} to {:,.0f}".format(*(f(figures["rate", name]) for f in (min, max))),
                f"{rates['bidproof'] / rates[name]:.2f}x" if "bidproof" in rates else "",
                f"{lone[name]:.0f}" if name in lone else "",
            )
            for name in rates
            if name not in _CONDITIONS
        ],
    )
    yield _table(["CPU µs a task", *_VERSIONS], _costs(figures, "cpu", 1e6))
    yield _table(["Bytes a task", *_VERSIONS], _costs(figures, "bytes", 1))
    runs = figures.medians("run")
    yield _table(["`run` of one row", "Seconds"], [(name, f"{runs[name]:.1f}") for name in runs])
    early, late = figures.medians("early memory"), figures.medians("late memory")
    yield _table(
        ["Service", f"MB after {tasks:,} tasks", f"MB after {10 * tasks:,}"],
        [(name, f"{early[name] / 1e6:.0f}", f"{late[name] / 1e6:.0f}") for name in late],
    )
    yield _table(
        ["Measure", "Measured", "Target", ""],
        [
            (
                target.measure,
                target.form.format(target.measured),
                f"{target.relation} {target.form.format(target.limit)}",
                "met" if target.is_met else "MISSED",
            )
            for target in targets(figures, tasks)
        ],
    )


def _costs(figures, kind, scale):
    """Each version's, the largest first."""
    columns = [figures.medians(f"{version} {kind}") for version in _VERSIONS]
    names = dict.fromkeys(name for column in columns for name in column)
    rows = {name: [column.get(name, 0) * scale for column in columns] for name in names}
    return [
        (name, *(f"{amount:,.0f}" for amount in amounts))
        for name, amounts in sorted(rows.items(), key=lambda row: row[1], reverse=True)
        if max(amounts) >= 5
    ]


def _table(heads, rows):
    lines = [heads, ["---"] * len(heads), *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    drawn = ("| " + " | ".join(map(str.ljust, line, widths)) + " |\n" for line in lines)
    return "".join(drawn) if rows else ""
