"""Which files a batch may attach. Someone else may have written its rows, and agents get them."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from bidproof.errors import Invalid
from bidproof.protocol.limits import KIB
from bidproof.transport.settings import DeploymentDir

_SECRET_SUFFIXES = (".creds", ".env")
# A key in PEM, as SSH, TLS, PGP and cloud accounts have them; or a seed, as a market does.
_PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY|\bS[AOU][A-Z2-7]{56}\b")
_SEARCHED_BYTES = 16 * KIB
_IF_MEANT = "If agents may have it, pass --attach-from with this file"


class Confinement:
    """Relative paths start at `folder`. `named` are the files and folders of --attach-from."""

    def __init__(self, folder: Path, named: Sequence[Path]) -> None:
        self._folder = folder.resolve()
        self._named = {path.resolve() for path in named}
        self._home = DeploymentDir.from_environment().path.resolve()
        self._roots = set(self._named)
        # A container or a scheduled job often starts in /, which is nobody's own folder.
        if self._folder.parents and not self._market_around(self._folder):
            self._roots.add(self._folder)

    def locate(self, given: str) -> Path:
        """The file that a row names, with links followed."""
        try:
            # Were it not strict, the links that follow a loop of links would be left unresolved.
            path = Path(os.path.realpath(self._folder / given, strict=True))
            if path not in self._named and (objection := self._objection(given, path)):
                shown = repr(given) + ("" if str(path) == given else f" ({path})")
                raise Invalid(f"{shown} {objection}")
            if not path.is_file():  # reading a pipe or a device might never end
                raise Invalid(f"there is no file {str(path)!r}")
        except FileNotFoundError:
            raise Invalid(f"there is no file {str(self._folder / given)!r}") from None
        except OSError as error:
            raise Invalid(f"cannot read {given!r}: {error.strerror}") from None
        except ValueError:
            raise Invalid(f"{given!r} is not a path") from None
        return path

    def _objection(self, given: str, path: Path) -> str | None:
        root = next((folder for folder in path.parents if folder in self._roots), None)
        market = self._market_around(path.parent)
        if market and not (root and root.is_relative_to(market)):
            return f"is in a market's folder, with its keys and all its tasks. {_IF_MEANT}"
        if root is None:
            return f"is outside the folder of these tasks. {_IF_MEANT} or its folder"
        as_written = Path(os.path.normpath(self._folder / given))
        if _is_hidden(path, root) or _is_hidden(as_written, root):
            return f"is hidden or in a hidden folder, as secrets often are. {_IF_MEANT}"
        if path.suffix.lower() in _SECRET_SUFFIXES or _holds_a_key(path):
            return f"seems to hold a private key or other secrets. {_IF_MEANT}"
        return None

    def _market_around(self, folder: Path) -> Path | None:
        for home in map(DeploymentDir, (folder, *folder.parents)):
            if home.path == self._home or all(
                map(os.path.exists, (home.nats_url_file, home.admin_creds))
            ):
                return home.path
        return None


def _is_hidden(path: Path, root: Path) -> bool:
    return path.is_relative_to(root) and any(
        name.startswith(".") for name in path.relative_to(root).parts
    )


def _holds_a_key(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(_PRIVATE_KEY.search(file.read(_SEARCHED_BYTES)))
