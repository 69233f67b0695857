"""The signed head of the log."""

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse

from bidproof.proofs.checkpoints import Checkpoint, VerifierKey
from bidproof_gateway.console.session import Visiting

router = APIRouter()


@router.get("/log")
async def log(visitor: Visiting) -> Response:
    note, key = await visitor.client.log.checkpoint(), await visitor.client.log.key()
    checkpoint = Checkpoint.open(note, VerifierKey.parse(key))
    return await visitor.page("log", note=note, key=key, checkpoint=checkpoint)


@router.get("/log/checkpoint")
async def checkpoint(visitor: Visiting) -> Response:
    headers = {"Content-Disposition": 'attachment; filename="checkpoint.txt"'}
    return PlainTextResponse(await visitor.client.log.checkpoint(), headers=headers)
