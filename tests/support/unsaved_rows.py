"""Notices a row that a rule changed without `put`, which a restart would silently lose."""

from random import Random

from bidproof.runtime.core.tables import Table
from bidproof.runtime.postgres.storage import Storage

# Of one table at each commit. Few tests hold more, and those have a sample looked at.
_MOST_ROWS = 100


class UnsavedRows:
    """Keeps each row as it was last read or written, and compares at every commit."""

    def __init__(self, monkeypatch):
        self.found = set()
        self._random = Random(0)
        load, save, remember = Storage.load, Storage.save, Table.remember

        async def loading(storage, state):
            await load(storage, state)
            for table in _tables(state.stores()):
                table.columns = storage._columns[table.name]
                table.as_stored = {}
                _note(table, table)

        async def saving(storage, stores):
            for table in _tables(stores):
                if table:
                    self._compare(table)
            await save(storage, stores)

        def remembering(table, row):
            key = getattr(row, table.key)
            if hasattr(table, "as_stored") and key not in table:
                _note(table, {key: row})
            return remember(table, row)

        monkeypatch.setattr(Storage, "load", loading)
        monkeypatch.setattr(Storage, "save", saving)
        monkeypatch.setattr(Table, "remember", remembering)

    def _compare(self, table):
        if len(table.as_stored) > 2 * len(table):
            table.as_stored = {key: table.as_stored[key] for key in table if key in table.as_stored}
        unwritten = [key for key in table if key not in table.written and key not in table.dropped]
        if len(unwritten) > _MOST_ROWS:
            unwritten = self._random.sample(unwritten, _MOST_ROWS)
        for key, values in zip(
            unwritten, table.columns.array(map(table.get, unwritten)), strict=True
        ):
            if values != table.as_stored.get(key):
                self.found.add(f"{table.name} {key}: {table.as_stored.get(key)} became {values}")
        _note(table, table.written)


def _tables(stores):
    return (store for store in stores if isinstance(store, Table))


def _note(table, rows):
    table.as_stored.update(zip(rows, table.columns.array(rows.values()), strict=True))
