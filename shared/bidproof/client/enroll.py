"""Enrols a key, and writes the file that its principal needs."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from bidproof.errors import Conflict
from bidproof.protocol.credentials import Credentials, write_secret
from bidproof.protocol.keys import Key
from bidproof.protocol.requests import Enroll, Enrolled


async def enroll(
    send: Callable[..., Awaitable[Enrolled]],
    fields: dict[str, Any],
    out: Path,
    public_key: str | None,
) -> None:
    if public_key:
        if out.exists() and "SEED" in out.read_text(errors="replace"):
            raise Conflict(f"{out} holds a secret key; choose another file")
        request = Enroll.from_python({**fields, "public_key": public_key})
        write_secret(out, (await send("enroll", request, Enrolled)).jwt + "\n")
        return
    known = Credentials.read(out) if out.exists() else None
    if known and known.name != fields["name"]:
        raise Conflict(f"{out} holds the credentials of {known.name}; choose another file")
    unconfirmed = out.with_name(f".{out.name}.key")
    if known:
        key = known.key
    else:
        key = Key(unconfirmed.read_text()) if unconfirmed.exists() else Key.generate()
    request = Enroll.from_python({**fields, "public_key": key.public})
    if not known:  # a name enrolled under a key that nobody kept would be lost for good
        write_secret(unconfirmed, key.seed)
    Credentials((await send("enroll", request, Enrolled)).jwt, key).write(out)
    unconfirmed.unlink(missing_ok=True)
