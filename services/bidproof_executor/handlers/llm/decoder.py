"""A program that opens one image or PDF, and prints what it finds as JSON.

Its arguments are the path, the wanted form, and the most pages and bytes to give. It imports
nothing of bidproof, so that it starts quickly.
"""

import base64
import io
import json
import resource
import sys
from contextlib import suppress
from typing import Any

_CPU_SECONDS = 60
_MEMORY_BYTES = 2 * 1024**3
_MAX_IMAGE_PIXELS = 64_000_000
_DOTS_PER_POINT = 150 / 72
_LONGEST_SIDE_PIXELS = 2000
# Print is small and sharp as PNG. A scan is neither.
_LARGEST_PNG_BYTES = 400_000
# A scanner may stamp a few words on a page.
_STAMP_CHARS = 50
_SEE_IT = 'Set pdf = "images" or "file", with a model that takes those'


class Unreadable(Exception):
    pass


def check_image(path: str) -> dict[str, Any]:
    from PIL import Image

    Image.MAX_IMAGE_PIXELS = None
    try:
        with Image.open(path, formats=("PNG", "JPEG", "GIF", "WEBP")) as image:
            if image.width * image.height > _MAX_IMAGE_PIXELS:
                raise Unreadable(
                    f"has {image.width:,} by {image.height:,} pixels; "
                    f"the limit is {_MAX_IMAGE_PIXELS // 10**6} million. Scale it down"
                )
            image.load()
    except (OSError, SyntaxError, ValueError):
        raise Unreadable("is a damaged image") from None
    return {"pages": 1}


def read_pdf(path: str, form: str, most_pages: int, most_bytes: int) -> dict[str, Any]:
    import pypdfium2 as pdfium

    try:
        pdf = pdfium.PdfDocument(path)
        pdf.init_forms()  # or what was typed into a form would be missing
        found = {"pages": len(pdf)}
        if form == "file" or len(pdf) > most_pages:
            return found
        return found | (_text if form == "text" else _images)(pdf, most_bytes)
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
            raise Unreadable("is an encrypted PDF. Save a copy without the password") from None
        raise Unreadable("is a damaged PDF") from None


def _text(pdf: Any, room: int) -> dict[str, Any]:
    texts = []
    for index in range(len(pdf)):
        page = _flattened(pdf, index)
        text = page.get_textpage().get_text_bounded().replace("\r\n", "\n").strip()
        # With a page missing, every model would agree on the same incomplete record.
        if len(text) < _STAMP_CHARS and _is_mostly_images(page):
            raise Unreadable(f"has a scan in place of text on page {index + 1}. {_SEE_IT}")
        page.close()
        if (room := room - len(text.encode())) < 0:
            return {"too_large": True}
        texts.append(text)
    if not any(texts):
        raise Unreadable(f"is a PDF with no text, such as a scan. {_SEE_IT}")
    if len(texts) > 1:
        texts = [f"[Page {number}]\n{text}" for number, text in enumerate(texts, 1)]
    return {"text": "\n\n".join(texts)}


def _flattened(pdf: Any, index: int) -> Any:
    """The page, with the values of its form fields as part of its text."""
    import pypdfium2 as pdfium

    page = pdf[index]
    pdfium.raw.FPDFPage_Flatten(page, pdfium.raw.FLAT_NORMALDISPLAY)
    page.close()
    return pdf[index]


def _is_mostly_images(page: Any) -> bool:
    import pypdfium2 as pdfium

    covered = 0.0
    for image in page.get_objects(filter=[pdfium.raw.FPDF_PAGEOBJ_IMAGE]):
        left, bottom, right, top = image.get_bounds()
        covered += (right - left) * (top - bottom)
    return bool(covered > page.get_width() * page.get_height() / 2)


def _images(pdf: Any, room: int) -> dict[str, Any]:
    images = []
    for page in pdf:
        scale = min(_DOTS_PER_POINT, (_LONGEST_SIDE_PIXELS - 1) / max(page.get_size()))
        media_type, data = _encoded(page.render(scale=scale).to_pil())
        page.close()
        if (room := room - len(data)) < 0:
            return {"too_large": True}
        images.append((media_type, base64.b64encode(data).decode()))
    return {"images": images}


def _encoded(image: Any) -> tuple[str, bytes]:
    image.save(png := io.BytesIO(), "PNG", compress_level=3)
    if png.tell() <= _LARGEST_PNG_BYTES:
        return "image/png", png.getvalue()
    image.convert("RGB").save(jpeg := io.BytesIO(), "JPEG", quality=85)
    return "image/jpeg", jpeg.getvalue()


def main(path: str, form: str, most_pages: str, most_bytes: str) -> None:
    limits = {
        resource.RLIMIT_CPU: _CPU_SECONDS,
        resource.RLIMIT_DATA: _MEMORY_BYTES,
        resource.RLIMIT_CORE: 0,
    }
    for limit, most in limits.items():
        with suppress(ValueError, OSError):  # it is lower already, or the system has no such limit
            resource.setrlimit(limit, (most, most))
    try:
        if form == "image":
            found = check_image(path)
        else:
            found = read_pdf(path, form, int(most_pages), int(most_bytes))
    except Unreadable as error:
        found = {"problem": str(error)}
    json.dump(found, sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
