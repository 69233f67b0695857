"""Text that is safe to publish: nothing that looks like an absolute path or a credential.

This catches slips, by their shape. It cannot recognise a secret that looks like a word.
"""

import re
import unicodedata
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from bidproof.protocol.limits import MAX_TEXT_CHARS

_PATH = re.compile(
    r"""
      (?<![\w./~)\]%*<-]) /+ (?<!://) (?<!:/(?=/)) [\w.~$@-]*[^\W\d]  # /etc, but not a/b or a URL
    | (?<![\w./~:)\]%*<-]) / \d+ / \w                                 # /2026/notes
    | (?<![\w/]) (?: ~(?:[a-z_][\w-]*)? | \$HOME | \$\{HOME\} | %[a-z]{4,}% ) [/\\]
    | (?<!\w) [a-z] : (?: \\ | /(?!/) )                               # a Windows drive
    | (?<![\w\\]) \\\\ [\w.$?-]+ \\                                   # a Windows share
    | \b file:/
    """,
    re.VERBOSE | re.IGNORECASE,
)

_SECRET_NAME = r"""
    (?: pass(?:word|wd|phrase) | secret | credentials?
      | (?:api|access|secret|private)[_ -]?key
      | (?:api|access|auth|refresh|session|bearer)[_ -]?token )
"""
_CREDENTIAL = re.compile(
    rf"""
      -----BEGIN [A-Z ]* (?: PRIVATE\ KEY | SEED | JWT )
    | \b S[OAUNCX][A-Z2-7]{{56}} \b                           # the seed of a NATS key
    | PRIVATE\+KEY\+                                          # the signing key of a log
    | \b eyJ[\w-]{{8,}} \. [\w-]{{8,}} \.                     # a JSON web token
    | \b (?:AKIA|ASIA)[A-Z0-9]{{16}} \b | \b AIza[\w-]{{30,}}
    | \b (?: sk- | [sr]k_(?:live|test)_ | xox[a-z]- | glpat- | github_pat_ ) [\w-]{{16,}}
    | \b (?: gh[pousr] | hf | npm ) _[A-Za-z0-9]{{20,}}
    | :// [^\s/@:]* : [^\s/@]+ @                              # a password in a URL
    | (?i: \b bearer \s+ (?=[a-z]*[\d._~+/-]) [\w.~+/-]{{12,}}
         | \b authorization ["']? \s* [:=] \s* ["']? (?:basic|bearer) \s+ \S
         | {_SECRET_NAME} ["']? \s* [:=] \s* \S
         | token ["']? \s* (?: = \s* \S{{6,}} | : \s* \S{{12,}} ) )
    """,
    re.VERBOSE,
)
_NAMES_A_SECRET = re.compile(rf"{_SECRET_NAME} $", re.VERBOSE | re.IGNORECASE)


def publishable(text: str) -> str:
    """Return the text, or raise a `ValueError` that does not repeat it."""
    if any(unicodedata.category(letter) in ("Cc", "Cs") for letter in set(text) - set("\n\r\t")):
        raise ValueError("holds a control character or is not valid Unicode")
    as_read = _as_read(text)
    if _CREDENTIAL.search(as_read):
        raise ValueError("looks like a credential, and a report is public; leave it out")
    if _PATH.search(as_read):
        raise ValueError("looks like an absolute path, and a report is public; make it relative")
    return text


def publishable_json(value: Any) -> Any:
    """Apply `publishable` to every key and text of a JSON value."""
    if isinstance(value, str):
        publishable(value)
    elif isinstance(value, dict):
        for key, item in value.items():
            if isinstance(item, str) and item and _NAMES_A_SECRET.search(str(key)):
                raise ValueError("has a field named like a credential; leave it out")
            publishable_json(key)
            publishable_json(item)
    elif isinstance(value, list | tuple):
        for item in value:
            publishable_json(item)
    return value


def _as_read(text: str) -> str:
    """Fold wide letters and drop invisible ones, which would hide a shape but not the secret."""
    folded = unicodedata.normalize("NFKC", text)
    return "".join(letter for letter in folded if unicodedata.category(letter) != "Cf")


SafeText = Annotated[str, Field(max_length=MAX_TEXT_CHARS), AfterValidator(publishable)]
