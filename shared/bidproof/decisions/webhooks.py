"""Signatures of notifications, in the Standard Webhooks format."""

import base64
import hmac
import secrets
from collections.abc import Mapping

_PREFIX = "whsec_"
SECRET_PATTERN = (
    rf"^{_PREFIX}([A-Za-z0-9+/]{{4}}){{8,32}}([A-Za-z0-9+/]{{2}}==|[A-Za-z0-9+/]{{3}}=)?$"
)
_TOLERANCE_SECONDS = 300


def new_secret() -> str:
    return _PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()


def signed_headers(secret: str, id: str, body: bytes, now: float) -> dict[str, str]:
    key = base64.b64decode(secret.removeprefix(_PREFIX))
    mac = hmac.digest(key, f"{id}.{int(now)}.".encode() + body, "sha256")
    return {
        "webhook-id": id,
        "webhook-timestamp": str(int(now)),
        "webhook-signature": f"v1,{base64.b64encode(mac).decode()}",
    }


def is_authentic(secret: str, headers: Mapping[str, str], body: bytes, now: float) -> bool:
    """Return whether a webhook request was signed with `secret`, within five minutes of `now`.

    `secret` is what `set_webhook` returned, `body` the bytes exactly as they arrived, and `now` is
    `time.time()`. Missing or malformed headers give False, not an error.
    """
    given = {name.lower(): value for name, value in headers.items()}
    try:
        sent_at = int(given["webhook-timestamp"])
        expected = signed_headers(secret, given["webhook-id"], body, sent_at)["webhook-signature"]
        matches = hmac.compare_digest(expected.encode(), given["webhook-signature"].encode())
    except (KeyError, ValueError):
        return False
    return matches and abs(now - sent_at) <= _TOLERANCE_SECONDS
