"""Saves a certificate beside the results that it covers."""

import shlex
from pathlib import Path

from bidproof.batch.certify.certifier import Certifier
from bidproof.common.disk import save_file
from bidproof.sheets.results import STDOUT


def outdated_certificate(out: str | None) -> list[str]:
    """What to tell, if results that are not certified have replaced some that were."""
    is_there = out not in (None, STDOUT) and (path := _beside(Path(out or ""))).is_file()
    return [f"{path} is the certificate of earlier results, not of these"] if is_there else []


def _beside(results: Path) -> Path:
    return results.with_suffix(".certificate.json")


async def save_certificate(certifier: Certifier, out: str | None) -> list[str]:
    """Returns what to tell the user."""
    if out in (None, STDOUT) or not (results := Path(out or "")).is_file():
        return [f"`bidproof certificate {shlex.quote(certifier.submission)}` prints the proof"]
    path = _beside(results)
    certificate, key = await certifier.certificate(), await certifier.client.log.key()
    save_file(path, certificate.to_json() + b"\n")
    command = shlex.join(["bidproof", "check", str(path), "--results", str(results), "--key", key])
    return [f"The certificate is in {path}. Anyone can check it, with no server:", f"  {command}"]
