"""Checkpoints, as C2SP signed notes."""

import base64
from dataclasses import dataclass
from hashlib import sha256
from typing import Self

from nacl.exceptions import BadSignatureError
from nacl.signing import VerifyKey

from bidproof.errors import Invalid
from bidproof.protocol.keys import Key, verify_key

_ED25519 = b"\1"
_SIGNATURE_MARK = "\N{EM DASH}"


def to_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def from_base64(text: str) -> bytes:
    """Only the one spelling is taken, so that no character can change unnoticed."""
    data = base64.b64decode(text, validate=True)
    if to_base64(data) != text:
        raise ValueError("not canonical base64")
    return data


@dataclass(frozen=True)
class VerifierKey:
    name: str
    public: bytes

    @classmethod
    def of(cls, name: str, key: Key) -> Self:
        return cls(name, bytes(verify_key(key.public)))

    @classmethod
    def parse(cls, text: str) -> Self:
        try:
            name, _, encoded = text.strip().split("+", 2)
            key = cls(name, from_base64(encoded)[1:])
        except ValueError:
            key = None
        if key is None or str(key) != text.strip() or len(key.public) != 32:
            raise Invalid("that is not a verifier key; `bidproof key` prints one")
        return key

    @property
    def id(self) -> bytes:
        return sha256(self.name.encode() + b"\n" + _ED25519 + self.public).digest()[:4]

    def __str__(self) -> str:
        return f"{self.name}+{self.id.hex()}+{to_base64(_ED25519 + self.public)}"

    def open(self, note: str) -> str:
        """The text of a note that this key signed. Others' signatures are ignored."""
        text, gap, signatures = note.rpartition("\n\n")
        for line in signatures.split("\n")[:-1] if gap else ():
            if line.startswith(lead := f"{_SIGNATURE_MARK} {self.name} "):
                try:
                    signature = from_base64(line.removeprefix(lead))
                    if signature[:4] == self.id:
                        VerifyKey(self.public).verify(f"{text}\n".encode(), signature[4:])
                        return f"{text}\n"
                except (BadSignatureError, ValueError):
                    break
        raise Invalid(f"the checkpoint is not signed by the key {self.name}+{self.id.hex()}")


@dataclass(frozen=True)
class Checkpoint:
    origin: str
    size: int
    root: bytes

    @classmethod
    def open(cls, note: str, key: VerifierKey) -> Self:
        try:
            origin, size, root, *_ = key.open(note).split("\n")
            return cls(origin, int(size), from_base64(root))
        except ValueError:
            raise Invalid("the signed note is not a checkpoint") from None

    def signed(self, name: str, key: Key) -> str:
        text = f"{self.origin}\n{self.size}\n{to_base64(self.root)}\n"
        signature = VerifierKey.of(name, key).id + key.sign_raw(text.encode())
        return f"{text}\n{_SIGNATURE_MARK} {name} {to_base64(signature)}\n"


def log_name(deployment: str) -> str:
    """The name of a deployment's log key, and the origin of its first log."""
    return f"bidproof/{deployment}"
