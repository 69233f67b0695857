"""Small PDFs and images, made on the spot."""

import io

from PIL import Image

SCAN = "q 200 0 0 100 0 0 cm /Scan Do Q "
LOCKED = f"/Encrypt <</Filter /Standard /V 1 /R 2 /P -4 /O <{'11' * 32}> /U <{'22' * 32}>>>"


def words(text):
    return f"BT /F 12 Tf 10 50 Td ({text}) Tj ET "


def pdf(*pages, size="200 100", trailer="", typed=None):
    """Each page is given as what draws it. `typed` is the value of a form field on each."""
    font = "/Font <</F <</Type /Font /Subtype /Type1 /BaseFont /Helvetica>>>>"
    kids = " ".join(f"{5 + 2 * n} 0 R" for n in range(len(pages)))
    form = f"/AcroForm <</Fields [4 0 R] /DR <<{font}>>>>" if typed else ""
    fields = "4 0 R" if typed else ""
    objects = [
        f"<</Type /Catalog /Pages 2 0 R {form}>>",
        f"<</Type /Pages /Kids [{kids}] /Count {len(pages)}>>",
        _stream(
            "A", "/Subtype /Image /Width 1 /Height 1 /ColorSpace /DeviceGray /BitsPerComponent 8"
        ),
        f"<</Subtype /Widget /FT /Tx /T (a) /V ({typed}) /DA (/F 9 Tf) /Rect [9 9 99 29] /F 4>>",
    ]
    for page in pages:
        objects.append(
            f"<</Type /Page /Parent 2 0 R /MediaBox [0 0 {size}] /Contents {len(objects) + 2} 0 R"
            f" /Resources <<{font} /XObject <</Scan 3 0 R>>>> /Annots [{fields}]>>"
        )
        objects.append(_stream(page))
    text, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += f"{len(text):010} 00000 n \n"
        text += f"{number} 0 obj\n{body}\nendobj\n"
    end = f"trailer\n<</Size {len(objects) + 1} /Root 1 0 R {trailer}>>\nstartxref\n{len(text)}"
    return f"{text}{table}{end}\n%%EOF\n".encode()


def _stream(content, keys=""):
    return f"<<{keys} /Length {len(content)}>>\nstream\n{content}\nendstream"


def image(kind="PNG", size=(40, 30), mode="L"):
    Image.new(mode, size).save(file := io.BytesIO(), kind)
    return file.getvalue()
