"""One NATS `.creds` file is a principal's whole identity: its permissions and its key."""

import base64
import json
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from bidproof.errors import SetupError
from bidproof.protocol.keys import (
    Key,
)

_CREDS = """\
-----BEGIN NATS USER JWT-----
{jwt}
------END NATS USER JWT------

-----BEGIN USER NKEY SEED-----
{seed}
------END USER NKEY SEED------
"""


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
