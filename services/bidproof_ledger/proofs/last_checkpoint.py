"""Remembers the last checkpoint outside the database, so that no fork of it is ever signed."""

import os

from bidproof.errors import Invalid, SetupError
from bidproof.proofs.checkpoints import Checkpoint, VerifierKey, log_name
from bidproof.runtime.config import ServiceFolder
from bidproof_ledger.state import LedgerState


def recall(folder: ServiceFolder, state: LedgerState) -> None:
    if not folder.last_checkpoint.exists():
        return
    note = folder.last_checkpoint.read_text(encoding="utf-8")
    try:
        key = VerifierKey.of(log_name(state.deployment), state.log_key)
        state.last_signed = (Checkpoint.open(note, key), note)
    except Invalid as error:
        raise SetupError(f"{folder.last_checkpoint} cannot be used: {error}") from None


def remember(folder: ServiceFolder, state: LedgerState, checkpoint: Checkpoint, note: str) -> None:
    """It is on the disk before anyone is given it."""
    last = state.last_signed and state.last_signed[0]
    if last and last.origin == checkpoint.origin and last.size >= checkpoint.size:
        return
    draft = folder.last_checkpoint.with_suffix(".draft")
    with draft.open("w", encoding="utf-8") as file:
        print(note, end="", file=file, flush=True)
        os.fsync(file.fileno())
    draft.replace(folder.last_checkpoint)
    state.last_signed = (checkpoint, note)
