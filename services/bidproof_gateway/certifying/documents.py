"""A batch's certificate and report, as downloads."""

import re
from typing import Literal

from fastapi import Response

from bidproof.batch.certify.certifier import Certifier
from bidproof.batch.certify.standing import Standing
from bidproof.batch.report import report_of, report_page
from bidproof.client.client import Client
from bidproof.errors import Conflict
from bidproof_gateway.certifying.words import lines_of
from bidproof_gateway.downloads import attachment


async def certificate(client: Client, name: str) -> Response:
    if not (await client.rows.certification(name).get()).goal:
        raise Conflict(f"{name} has no certificate. {lines_of(Standing())[0]}", reason="unfinished")
    proof = await Certifier(client, name).certificate()
    return attachment(proof.to_json(), f"{_stem(name)}.certificate.json")


async def report(client: Client, name: str, format: Literal["json", "html"]) -> Response:
    facts = await report_of(client, name)
    file_name = f"{_stem(facts.submission)}.report.{format}"
    if format == "json":
        return attachment(facts.to_json(), file_name)
    return attachment(report_page(facts).encode(), file_name, "text/html")


def _stem(name: str) -> str:
    return re.sub(r"\W+", "-", name)
