"""The sizes past which bidproof refuses."""

KIB = 1024
MIB = 1024 * KIB

MAX_VALUE_BYTES = 4 * MIB
MAX_NESTING = 64
MAX_VOTED_FIELDS = 10_000
MAX_VOTED_POINTER_CHARS = 500_000
MAX_NEEDS = 1000
MAX_CHILDREN = 1000
# Of the proofs of its need and its children, in the receipt of a task with `for_each`.
MAX_LINEAGE_BYTES = 32 * MIB
MAX_NEEDS_BYTES = 64 * MIB
MAX_FILE_BYTES = 256 * MIB
MAX_FILES = 100
MAX_SCHEMA_BYTES = 64 * KIB
MAX_EXPECTED_BYTES = 64 * KIB
MAX_ID_CHARS = 200
MAX_TEXT_CHARS = 2000
MAX_PRICE = 10**12
MAX_SECONDS = 30 * 24 * 3600

# The server's `max_payload`: one value of the largest size, with room for its envelope.
MAX_MESSAGE_BYTES = 8 * MIB
# The server counts headers toward that limit, and closes a connection that passes it.
MAX_HEADER_BYTES = 4 * KIB
# A larger input is left out of awards, and fetched by the agent that holds the work.
MAX_INLINE_BYTES = 8 * KIB
FILE_CHUNK_BYTES = MIB
# Tasks, ids or events in one request or reply.
MAX_PAGE_ITEMS = 1000
