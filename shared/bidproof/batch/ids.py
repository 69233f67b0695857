"""The ids that rows get in the ledger. Equal ids are what lets a second run resume the first."""

import re
import uuid
from dataclasses import dataclass

from bidproof.protocol.json_values import sha256
from bidproof.protocol.limits import MAX_ID_CHARS
from bidproof.protocol.tasks import Task

_CONTENT_DIGITS = 20
_TAG_DIGITS = 12
_LABEL_CHARS = 40
_SUBMISSION_DIGITS = 8


def blind_fingerprint(task: Task) -> str:
    """The fingerprint that a task would have without its known answer."""
    if task.expected is None:
        return task.fingerprint
    fields = {name: getattr(task, name) for name in task.model_fields_set - {"expected"}}
    return Task(**fields).fingerprint


@dataclass(frozen=True)
class Naming:
    """`salt` and `nonce` both set a batch's ids apart; a salt also covers earlier batches."""

    salt: str = ""
    nonce: str = ""

    @classmethod
    def of(cls, salt: str, *, fresh: bool) -> "Naming":
        return cls(salt, uuid.uuid4().hex if fresh else "")

    @property
    def keeps_ids(self) -> bool:
        return not (self.salt or self.nonce)

    def by_content(self, fingerprint: str, occurrence: int) -> str:
        digest = self._digest(fingerprint)[:_CONTENT_DIGITS]
        return digest if occurrence == 1 else f"{digest}-{occurrence}"

    def of_row(self, given: str) -> str:
        """The id of a row that the user named."""
        if self.keeps_ids:
            return given
        return f"{given[: MAX_ID_CHARS - _TAG_DIGITS - 1]}~{self._digest(given)[:_TAG_DIGITS]}"

    def of_earlier_task(self, given: str) -> str:
        """The id of a task outside the file, which `--fresh` does not do anew."""
        return Naming(self.salt).of_row(given)

    def of_submission(self, label: str, origin: str) -> str:
        """A name that is easy to type, and differs wherever `origin` or the ids do."""
        plain = re.sub(r"\W+", "-", label)[:_LABEL_CHARS].strip("-") or "batch"
        return f"{plain}-{self._digest(origin)[:_SUBMISSION_DIGITS]}"

    def _digest(self, text: str) -> str:
        return sha256(f"{self.salt}\0{self.nonce}\0{text}".encode(errors="surrogatepass"))
