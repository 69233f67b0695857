"""The files of one prompt: texts go into it, and images and PDFs follow it."""

from collections.abc import Mapping
from pathlib import Path

from bidproof.agent.job import CannotDo
from bidproof.protocol.limits import MIB
from bidproof_executor.handlers.llm.content import Media
from bidproof_executor.handlers.llm.documents import MAX_TEXT_BYTES, Document


class Attachments:
    def __init__(self, documents: Mapping[Path, Document] | None) -> None:
        self._documents = documents or {}
        self.media: list[list[Media]] = []

    def add(self, files: Mapping[str, Path]) -> dict[str, str | dict[str, int]]:
        """By name, each file's text, or the number under which it follows the prompt."""
        shown: dict[str, str | dict[str, int]] = {}
        room = MAX_TEXT_BYTES
        for name, path in files.items():
            document = self._documents.get(path)
            if isinstance(document, list):
                self.media.append(document)
                shown[name] = {"attachment": len(self.media)}
                continue
            shown[name] = text = _text_of(name, path) if document is None else document
            size = path.stat().st_size if document is None else len(text.encode())
            if (room := room - size) < 0:
                limit = f"the {MAX_TEXT_BYTES // MIB} MiB that a prompt takes"
                raise CannotDo(f"{name!r} brings the files' text past {limit}", "invalid_input")
        return shown


def _text_of(name: str, path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            if "\0" not in (text := file.read(MAX_TEXT_BYTES)):
                return text
    except UnicodeDecodeError:
        pass
    raise CannotDo(
        f"{name!r} is not UTF-8 text, a PDF, or a PNG, JPEG, GIF or WebP image, "
        "so a model cannot take it. Convert it to one of those",
        "invalid_input",
    )
