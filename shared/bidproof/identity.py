"""Keys, credentials and signatures. One NATS `.creds` file is a principal's whole identity."""

import base64
import json
import os
import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Self

import nkeys
from nacl.exceptions import BadSignatureError
from nacl.signing import SigningKey, VerifyKey

from bidproof.errors import Forbidden, SetupError

SIGNATURE_HEADER = "Bidproof-Signature"
_SIGNED_PREFIX = b"bidproof/v1\n"

_CREDS = """\
-----BEGIN NATS USER JWT-----
{jwt}
------END NATS USER JWT------

-----BEGIN USER NKEY SEED-----
{seed}
------END USER NKEY SEED------
"""


class Key:
    """An Ed25519 key, spelled the way NATS spells it."""

    def __init__(self, seed: str) -> None:
        self.seed = seed
        self.public: str = nkeys.from_seed(seed.encode()).public_key.decode()
        self._signing = SigningKey(nkeys.decode_seed(seed.encode())[1])

    @classmethod
    def generate(cls, kind: int = nkeys.PREFIX_BYTE_USER) -> Self:
        return cls(nkeys.encode_seed(os.urandom(32), kind).decode())

    def sign_raw(self, data: bytes) -> bytes:
        return self._signing.sign(data).signature

    def sign(self, body: bytes) -> str:
        """The value of the signature header for a message body."""
        return base64.b64encode(self.sign_raw(_SIGNED_PREFIX + body)).decode()


@lru_cache(maxsize=4096)
def verify_key(public_key: str) -> VerifyKey:
    """NATS spells a public key in base32, between a byte for its kind and a checksum."""
    return VerifyKey(base64.b32decode(public_key)[1:33])


def check_signature(public_key: str, body: bytes, signature: str) -> None:
    try:
        raw = base64.b64decode(signature, validate=True)
        verify_key(public_key).verify(_SIGNED_PREFIX + body, raw)
    except (BadSignatureError, ValueError):
        raise Forbidden(
            f"the {SIGNATURE_HEADER} header is missing, or is not the sender's "
            "signature of this body"
        ) from None


@dataclass(frozen=True)
class Credentials:
    jwt: str
    key: Key

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            text = path.read_text(errors="replace")
        except OSError as error:
            raise SetupError(f"cannot read the credentials {path}: {error.strerror}") from None
        return cls.parse(text, path)

    @classmethod
    def parse(cls, text: str, path: Path) -> Self:
        jwt = re.search(r"^eyJ[\w-]+\.[\w-]+\.[\w-]+$", text, re.MULTILINE)
        seed = re.search(r"^SU[A-Z2-7]{56}$", text, re.MULTILINE)
        if not (jwt and seed):
            raise SetupError(f"{path} is not a NATS .creds file; `bidproof enroll` writes one")
        return cls(jwt[0], Key(seed[0]))

    @property
    def is_whole(self) -> bool:
        """Whether the JWT was issued for this key."""
        return bool(self._claims["sub"] == self.key.public)

    def write(self, path: Path) -> None:
        write_secret(path, _CREDS.format(jwt=self.jwt, seed=self.key.seed))

    @cached_property
    def _claims(self) -> Any:
        return json.loads(base64.urlsafe_b64decode(self.jwt.split(".")[1] + "=="))

    @property
    def name(self) -> str:
        return str(self._claims["name"])

    @property
    def role(self) -> str:
        return str(self._claims["nats"]["tags"][0])

    @property
    def deployment(self) -> str:
        """A deployment is named by the public key of the account that issues its credentials."""
        return str(self._claims["iss"])


def write_secret(path: Path, text: str) -> None:
    """Replace a file with one that only its owner can read, whole or not at all."""
    draft = path.with_name(f".{path.name}.draft")
    draft.touch(0o600)
    draft.write_text(text)
    draft.replace(path)
