"""Remembers the last checkpoint outside the database, so that no fork of it is ever signed."""

import os

from bidproof.errors import Invalid, SetupError
from bidproof.proofs.checkpoints import Checkpoint, VerifierKey, log_name
from bidproof.runtime.config import ServiceFolder
from bidproof_ledger.rules.book import Book


def recall(folder: ServiceFolder, book: Book) -> None:
    if not folder.last_checkpoint.exists():
        return
    note = folder.last_checkpoint.read_text(encoding="utf-8")
    try:
        key = VerifierKey.of(log_name(book.deployment), book.log_key)
        book.last_signed = (Checkpoint.open(note, key), note)
    except Invalid as error:
        raise SetupError(f"{folder.last_checkpoint} cannot be used: {error}") from None


def remember(folder: ServiceFolder, book: Book, checkpoint: Checkpoint, note: str) -> None:
    """It is on the disk before anyone is given it."""
    last = book.last_signed and book.last_signed[0]
    if last and last.origin == checkpoint.origin and last.size >= checkpoint.size:
        return
    draft = folder.last_checkpoint.with_suffix(".draft")
    with draft.open("w", encoding="utf-8") as file:
        print(note, end="", file=file, flush=True)
        os.fsync(file.fileno())
    draft.replace(folder.last_checkpoint)
    book.last_signed = (checkpoint, note)
