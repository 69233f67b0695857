"""The one way from rows to results, for the command line, the console and Python.

1. `read.read_batch` checks every row, with no server, and gives each a name: the id that the user
   chose, or a hash of its content.
2. `matching` asks the ledger which tasks each name has had, and `reuse` says whether one still
   stands. If none does, the row gets a new task that replaces the last one.
3. `engine.start` says what will be done and why, retires the tasks that no longer stand for a row,
   and submits the new ones.
4. `engine.finish` waits until nothing more will happen by itself, and writes every row.

So results are reused at two levels. The ledger keeps a row's outcome for as long as the answers
under it come from unchanged handlers, under the same policy. When it has to be decided again, the
agents that are unchanged repeat the answers that they have kept, at no cost.
"""
