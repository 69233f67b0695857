"""Saves a certificate beside the results that it covers."""

import shlex
from pathlib import Path

from bidproof.batch.certify.certifier import Certifier
from bidproof.common.disk import replacing, why_unwritten
from bidproof.errors import SetupError
from bidproof.sheets.results import STDOUT


async def save_certificate(certifier: Certifier, out: str | None) -> list[str]:
    """Returns what to tell the user."""
    if out in (None, STDOUT) or not (results := Path(out or "")).is_file():
        return [f"`bidproof certificate {shlex.quote(certifier.submission)}` prints the proof"]
    path = results.with_suffix(".certificate.json")
    certificate, key = await certifier.certificate(), await certifier.client.log.key()
    try:
        with replacing(path) as file:
            file.write(certificate.to_json() + b"\n")
    except OSError as error:
        raise SetupError(f"cannot write {path}: {why_unwritten(path, error)}") from None
    command = shlex.join(["bidproof", "check", str(path), "--results", str(results), "--key", key])
    return [f"The certificate is in {path}. Anyone can check it, with no server:", f"  {command}"]
