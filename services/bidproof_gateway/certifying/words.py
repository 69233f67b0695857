"""The library's words about accuracy, for people who have no command line."""

import re

from bidproof.batch.certify.standing import Standing

_NOT_MEASURED = (
    "Accuracy not measured: agreement is not truth. Review a sample to measure it, or certify it"
)
_FLAG = re.compile(r"--(accuracy|sample|risk|reference)\b")


def without_flags(message: str) -> str:
    return _FLAG.sub(r"`\1`", message)


def lines_of(standing: Standing) -> list[str]:
    return standing.lines() if standing.goal else [_NOT_MEASURED]
