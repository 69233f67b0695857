"""Which files a principal has uploaded. Knowing a file's hash is not having the file."""

from bidproof.market.messages import Uploads, WhichWereUploaded
from bidproof.protocol.files import FileRef
from bidproof.runtime.definition import Reader
from bidproof_ledger.sql.reads import SQL
from bidproof_ledger.state import LedgerState


async def which_were_uploaded(reader: Reader[LedgerState], question: WhichWereUploaded) -> Uploads:
    return Uploads(files=await uploaded_by(reader, question.agent, question.hashes))


async def uploaded_by(
    reader: Reader[LedgerState], principal: str, hashes: list[str]
) -> list[FileRef]:
    rows = await reader.fetch(SQL["uploaded"], [principal] * len(hashes), hashes)
    return [FileRef(**row) for row in rows]
