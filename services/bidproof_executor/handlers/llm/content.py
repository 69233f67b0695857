"""What a chat message holds: plain text, or parts of which some are images and PDFs."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

Content = str | list[dict[str, Any]]

PDF = "application/pdf"


@dataclass(frozen=True)
class Media:
    media_type: str
    data: bytes

    def as_part(self, number: int) -> dict[str, Any]:
        url = f"data:{self.media_type};base64,{base64.b64encode(self.data).decode()}"
        if self.media_type == PDF:
            # Its own name is the requester's text, which a server would show without escaping.
            file = {"filename": f"attachment-{number}.pdf", "file_data": url}
            return {"type": "file", "file": file}
        return {"type": "image_url", "image_url": {"url": url}}


def with_media(text: str, attached: Sequence[list[Media]]) -> Content:
    """Without any it stays a string, which is all that some servers take."""
    parts: list[dict[str, Any]] = [{"type": "text", "text": text}]
    for number, pages in enumerate(attached, 1):
        parts.append({"type": "text", "text": f"Attachment {number}:"})
        parts += [page.as_part(number) for page in pages]
    return parts if attached else text


def text_in(content: Content) -> str:
    return content if isinstance(content, str) else "\n".join(p.get("text", "") for p in content)


def media_in(content: Content) -> int:
    return 0 if isinstance(content, str) else sum(part["type"] != "text" for part in content)
