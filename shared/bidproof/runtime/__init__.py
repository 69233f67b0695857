"""What every service runs on. Not for users of bidproof: these names may change.

A service is state in memory, and rules that change it. Postgres holds a copy of that state, and
nothing leaves the service until the copy is committed. This package supplies all but the rules.

The loop (`replica`)
--------------------
1. Take a batch of what has arrived: commands from principals, messages from other services, and
   ticks. Each sender has a line of its own, so none can crowd out the rest (`bus.inbox`).
2. Read any rows that the batch needs and memory lacks (the service's `prefetch`).
3. Apply the rules (`core.engine`). They do no I/O. They change rows and `put` them in their tables
   (`core.tables`), and leave what they want said on the `Step`.
4. Write every changed row with one SQL statement (`postgres.storage`).
5. Only now reply, publish, and send to other services.

An idle service adds no delay. A busy one makes larger batches, and pauses up to 30 ms between them
to let them fill, since a commit costs as much as dozens of messages. Queries change no state, so
they run beside the loop (`bus.requests`).

A crash can come between any two steps. Before step 4 nothing has happened, and the sender asks
again. After it, everything has happened but may not have been said, so whatever must arrive is
repeated until it is known to have arrived.

Between services (`core.links`, `bus.peers`)
--------------------------------------------
NATS may lose a message, and stores none. So a sender numbers its messages for each peer, and
commits them to its outbox along with the change that caused them. The receiver applies only the
number that it expects next, commits that number with its own changes, and confirms it once a
second. The sender drops what is confirmed, and sends the rest again if the confirmations stop
advancing. Rules therefore see each message once and in order, and need no deduplication of their
own. A message that `can_wait` is held for up to 30 ms after its commit, and goes with the next.

Replicas (`postgres.storage`, `postgres.writer`)
------------------------------------------------
Any number may run. The one that holds the service's advisory lock is active, and the rest stand by.
It writes through the very connection that holds the lock, and Postgres ends that connection after
8 s of silence. So a frozen replica can neither keep the lock nor write without it. That needs a
session of its own on the primary, which is why a read-only standby and a pooler in transaction mode
are never used. There is one writer because slots, fair shares and the order of events are serial
anyway, and it can keep its state in memory.

Slow work is not silence. Tables are read in pages, and while a statement is unanswered the replica
asks Postgres, through another connection, whether it still runs. A load or a commit may thus take
any time. Only rules that compute for 8 s on one batch count as frozen.

Who answers a query (`definition`, `standby`, `bus.query_group`)
----------------------------------------------------------------
A `Query` is given the state, and stays with the active replica. A `SharedQuery` is given only the
database, and goes to a NATS queue group. Its members are the standbys, or the active replica while
there is none. Replies follow commits, and all read the primary, so a client reads its own writes.

A standby remembers nothing. It reads each request's principal and token from the database, and asks
the active replica for what only that knows (`RowReader.ask_active`). It answers only while an
active replica of its own release hears from it, and holds the lock in the same database. So the
schema is the one that it knows, and whatever a restore lost has been put back.

Time
----
A lease must not run out merely because the service could not hear its agent. So a service sends
itself a tick over the bus, four times a second or every 2 s when idle, and time runs out on agents
only at a tick. After a start, or a gap in the ticks, every lease begins anew.

Who notices that something is dead
----------------------------------
Each signal watches a different party, so none can stand in for another.

- NATS's pings: a connection that has frozen. Clients and agents have only these.
- The tick: a service that is connected but cannot hear. It steps down after 8 s.
- Confirmations: a message that a peer lacks.
- Postgres's silence limit: a frozen replica that holds the lock.
- A standby's reports: a frozen member of the queue group. It is left behind after 2 s.
- Agents' heartbeats: an agent that has stopped, or has lost its work (`market.leases`).

Faults (`replica`, `faults`)
----------------------------
A rule refuses a command by raising a `BidproofError` before it has changed anything. Any other
exception, from a rule or a write, is a bug, and memory may hold half a change. The replica then
reloads its state, and halves the batch until the message at fault stands alone. That one goes to
the table `set_aside`, and the rest carry on. A service that stops three times on one fault answers
requests with an error, so that nobody waits in silence.
"""
