"""Keys, and signatures of the exact bytes of a message."""

import base64
import os
from functools import lru_cache
from typing import Self

import nkeys
from nacl.bindings import crypto_sign, crypto_sign_BYTES, crypto_sign_seed_keypair
from nacl.exceptions import BadSignatureError
from nacl.signing import VerifyKey

from bidproof.errors import Forbidden

SIGNATURE_HEADER = "Bidproof-Signature"
_SIGNED_PREFIX = b"bidproof/v1\n"


class Key:
    """An Ed25519 key, spelled the way NATS spells it."""

    def __init__(self, seed: str) -> None:
        self.seed = seed
        self.public: str = nkeys.from_seed(seed.encode()).public_key.decode()
        _, self._secret = crypto_sign_seed_keypair(nkeys.decode_seed(seed.encode())[1])

    @classmethod
    def generate(cls, kind: int = nkeys.PREFIX_BYTE_USER) -> Self:
        return cls(nkeys.encode_seed(os.urandom(32), kind).decode())

    def sign_raw(self, data: bytes) -> bytes:
        return crypto_sign(data, self._secret)[:crypto_sign_BYTES]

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
