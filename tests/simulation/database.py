"""Stands in for a service's Postgres: its own migrations and statements, on SQLite in memory.

So a restart keeps only what was saved, and the schema's constraints hold here too.
"""

import json
import re
import sqlite3
from datetime import datetime
from functools import cache
from importlib.resources import files

from bidproof.runtime.core.tables import Table
from bidproof.runtime.postgres.storage import Storage
from bidproof_ledger.sql.reads import SQL
from bidproof_ledger.sql.writes import WRITES

_EVENTS = """CREATE VIEW events AS
SELECT last - json_array_length(tasks) + 1 + a.key AS cursor, at, a.value AS task, requester,
    split_part(b.value, ' ', 1) AS type, split_part(b.value, ' ', 2) AS status,
    split_part(b.value, ' ', 3) + 0 AS revision, split_part(b.value, ' ', 4) + 0 AS round,
    substr(b.value, instr(b.value, '{')) AS detail
FROM event_pages, json_each(tasks) a, json_each(lines) b WHERE a.key = b.key;"""

_DIALECT = {
    r"--.*": "",
    r"(?s)INSERT INTO (event_pages|signers|stored_answers|involved_tasks|shares)\s+SELECT.*?;": "",
    r"(?s)UPDATE (shares SET|submissions SET \(reused).*?;": "",
    r"(?s)CREATE VIEW events.*?;": _EVENTS,
    r"CREATE INDEX .* USING gin.*|ALTER TABLE transfers DROP CONSTRAINT.*": "",
    r"CREATE UNIQUE INDEX paid_once.*": "",
    r"(?s)SELECT (convert_to\(.*?\|\| rest) FROM": r"SELECT CAST(\1 AS blob) FROM",
    r"encode\((\w+), 'hex'\)": r"lower(hex(\1))",
    r"replace\(encode\(signature, 'base64'\), chr\(10\), ''\)": "''",  # nothing is signed here
    r"(bigint|text)\[\]": "array",
    r"(?s)CREATE (OR REPLACE )?FUNCTION.*?\$\$;|(CREATE TRIGGER|DROP FUNCTION).*?;": "",
    r"(?s)UPDATE first_answers.*?;|INSERT INTO outbox.*(?=DROP TABLE reputations)": "",
    r"(?s)INSERT INTO deferred\s+SELECT number, requester.*": "",
    r"(?s)CREATE TABLE (uncounted|involved_before).*": "",
    r"ALTER TABLE \w+ ALTER \w+ SET STORAGE \w+;": "",
    r'WITH \(autovacuum[^)]*\)|COLLATE "C"|GENERATED ALWAYS AS IDENTITY': "",
    r"DEFAULT \w+\(\)": "DEFAULT 0",
    r"\bjson\b": "json_text",  # or SQLite would store the text `1` as a number
    r"json_object_agg\((\w+), (\w+)\)": r"json_group_object(\1, json(\2))",
    r"\bindex\b": '"index"',
    r"= ANY\((\$\d+)\)": r"IN (SELECT value FROM json_each(\1))",
    r"<> ALL\((\$\d+)\)": r"NOT IN (SELECT value FROM json_each(\1))",
    r"::\w+": "",
    r"\$(\d+)": r"?\1",
}

_PAIRS = """WITH pairs AS (
    SELECT a.key AS at, a.value AS one, b.value AS other
    FROM json_each($1) a JOIN json_each($2) b USING (key)
)"""

# The queries that SQLite cannot run as they are written.
_STAND_INS = {
    SQL["tasks_by_number"]: """
        SELECT tasks.*, CASE WHEN length(input_json) <= $2 THEN input_json END AS input_json,
            specs.*, (
                SELECT json_group_array(result_hash) FROM (
                    SELECT needed.result_hash FROM needs JOIN tasks needed ON needed.number = need
                    WHERE dependant = tasks.number AND tasks.unmet_needs = 0 ORDER BY place
                )
            ) AS "need_hashes [array]"
        FROM tasks JOIN specs USING (number) WHERE number = ANY($1)""",
    SQL["specs_by_id"]: f"""{_PAIRS}
        SELECT number FROM pairs JOIN specs ON (requester, id) = (one, other) ORDER BY number""",
    SQL["front_of_backlog"]: f"""{_PAIRS}
        SELECT number FROM pairs JOIN (
            SELECT *, row_number() OVER (PARTITION BY lane ORDER BY priority DESC, number) AS place
            FROM backlog
        ) ON lane = one AND place <= other ORDER BY at, place""",
    SQL["answers_to_recheck"]: f"""{_PAIRS}
        SELECT answers.* FROM pairs JOIN answers ON task = one AND place >= other
        ORDER BY at, place""",
    SQL["tasks_to_freeze"]: """
        SELECT * FROM specs JOIN tasks USING (number) WHERE requester = $1 AND id = ANY($2)""",
    SQL["event_pages_of"]: """
        SELECT DISTINCT event_pages.* FROM event_pages, json_each(tasks) WHERE value = ANY($1)""",
    SQL["prunable"]: SQL["prunable"].replace("SELECT FROM", "SELECT 1 FROM").replace("octet_", ""),
    WRITES["expose_needs"]: WRITES["expose_needs"].replace("ON CONFLICT", "AND true ON CONFLICT"),
}

sqlite3.register_adapter(list, json.dumps)
sqlite3.register_adapter(set, lambda members: json.dumps(sorted(members)))
sqlite3.register_adapter(datetime, datetime.isoformat)
sqlite3.register_converter("array", json.loads)
sqlite3.register_converter("boolean", lambda stored: stored == b"1")
sqlite3.register_converter("timestamptz", lambda stored: datetime.fromisoformat(stored.decode()))


def finish(coroutine):
    """Run a coroutine that never has to wait."""
    try:
        coroutine.send(None)
    except StopIteration as done:
        return done.value
    raise AssertionError("it waits for real I/O")


class Database:
    """Has the methods of a `Writer` that `Storage` calls."""

    def __init__(self, package):
        detect = sqlite3.PARSE_DECLTYPES | sqlite3.PARSE_COLNAMES
        self._sqlite = sqlite3.connect(":memory:", detect_types=detect, isolation_level=None)
        self._sqlite.row_factory = sqlite3.Row
        self._sqlite.create_function("split_part", 3, lambda text, at, n: text.split(at)[n - 1])
        self._sqlite.create_function("convert_to", 2, lambda text, _: text)
        self._sqlite.create_function("convert_from", 2, lambda stored, _: stored.decode())
        self._package = package
        empty, sql_types = _migrated(package)
        empty.backup(self._sqlite)
        self.storage = Storage(self, readers=None)
        self.storage._sql_types.update(sql_types)
        self.storage._columns = _columns_of(package)

    def rows(self, query, *arguments):
        return self._sqlite.execute(_translated(query), arguments).fetchall()

    async def fetch(self, query, *arguments):
        return self.rows(query, *arguments)

    async def execute(self, statement, *arrays):
        for write, array in zip(_writes(self._package, statement), arrays, strict=True):
            rows = array if write.startswith("INSERT") else zip(array)
            self._sqlite.executemany(write, rows)

    async def meanwhile(self, work):
        work()

    def unsaved(self, state):
        """The fields that a rule changed in memory without putting their row."""
        for table in state.stores():
            if isinstance(table, Table) and table:
                for record in self.rows(f"SELECT * FROM {table.name}"):
                    if row := table.get(record[table.key]):
                        for name, saved in self.storage.fields(table.name, record).items():
                            if _plain(saved) != _plain(getattr(row, name)):
                                yield f"{table.name}.{name} of {record[table.key]}"

    def close(self):
        self._sqlite.close()


def _plain(value):
    """A model that was read back differs from its original in which fields count as given."""
    return value.model_dump() if hasattr(value, "model_dump") else value


@cache
def _columns_of(package):
    """Slow to derive, and the same in every run."""
    return {}


@cache
def _translated(query):
    query = _STAND_INS.get(query, query)
    for postgres, sqlite in _DIALECT.items():
        query = re.sub(postgres, sqlite, query)
    return query


@cache
def _writes(package, statement):
    """The steps of the statement that `Storage.save` builds, each for one row at a time."""

    def one_row(unnest):
        columns = _migrated(package)[1][unnest[1]]
        return "(SELECT " + ", ".join(f'? AS "{name}"' for name in columns) + ") WHERE true"

    steps = re.split(r"(?:^WITH|\),) w\d+ AS \(", statement.removesuffix(") SELECT true"))[1:]
    steps = (re.sub(r"unnest\(\$\d+::(\w+)\[\]\)", one_row, step) for step in steps)
    return [re.sub(r"ANY\(\$\d+\)", "?", step) for step in steps]


@cache
def _migrated(package):
    empty = sqlite3.connect(":memory:")
    for source in ("bidproof.runtime", package):
        for script in sorted((files(source) / "migrations").iterdir(), key=lambda file: file.name):
            empty.executescript(_translated(script.read_text()))
    sql_types = {}
    for table, column, sql_type in empty.execute(
        "SELECT t.name, c.name, c.type FROM sqlite_schema t, pragma_table_info(t.name) c "
        "WHERE t.type = 'table'"
    ):
        sql_types.setdefault(table, {})[column] = sql_type.lower().removesuffix("_text")
    return empty, sql_types
