"""Which files a principal has uploaded. Knowing a file's hash is not having the file."""

from bidproof.market.messages import Uploads, WhichWereUploaded
from bidproof.protocol.files import FileRef
from bidproof.runtime.definition import RowReader
from bidproof_ledger.sql.reads import SQL


async def which_were_uploaded(reader: RowReader, question: WhichWereUploaded) -> Uploads:
    return Uploads(files=await uploaded_by(reader, question.agent, question.hashes))


async def uploaded_by(reader: RowReader, principal: str, hashes: list[str]) -> list[FileRef]:
    rows = await reader.fetch(SQL["uploaded"], [principal] * len(hashes), hashes)
    return [FileRef(**row) for row in rows]
