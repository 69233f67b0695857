"""Writes made-up invoices into the folder `invoices`: half as PDF, and half as images."""

import random
from datetime import date, timedelta
from pathlib import Path

import pypdfium2

VENDORS = ["Alder Mills", "Bellwood Paper", "Collins Tools", "Dalloway Glass"]
GOODS = {"Copy paper": 450, "Toner": 6200, "Desk lamp": 2399, "Stapler": 875, "Cable": 320}
SUFFIXES = [".pdf", ".png", ".pdf", ".jpg"]
COUNT = 12
# A blot hides a digit of this invoice's order number, so nobody can read it.
BLOTTED = 7
WIDTH, HEIGHT = 420, 300
# The stand-ins cannot read print, so squares at the foot of the page spell its number in binary.
MARK_BITS, MARK_SIZE = 8, 10


def record(number: int) -> dict:
    """What the invoice with this number really says."""
    chance = random.Random(number)
    counts = {item: chance.randint(1, 9) for item in chance.sample(sorted(GOODS), 3)}
    return {
        "number": f"INV-{number:04}",
        "vendor": chance.choice(VENDORS),
        "date": str(date(2030, 1, 1) + timedelta(days=chance.randrange(365))),
        "order": f"PO-{chance.randrange(1000, 10000)}",
        "lines": [
            {"item": item, "quantity": count, "amount": count * GOODS[item] / 100}
            for item, count in counts.items()
        ],
        "total": sum(count * GOODS[item] for item, count in counts.items()) / 100,
    }


def drawing(number: int) -> str:
    said = record(number)
    lines = [
        said["vendor"],
        f"Invoice {said['number']}",
        f"Date: {date.fromisoformat(said['date']):%d %B %Y}",
        f"Order: {said['order'][:-1] if number == BLOTTED else said['order']}",
        "",
        *(f"{x['quantity']} x {x['item']:<20}{x['amount']:>9.2f}" for x in said["lines"]),
        "",
        f"{'Total':<24}{said['total']:>9.2f}",
    ]
    text = " ".join(f"({line}) '" for line in lines)
    boxes = [
        f"{(1 + bit) * MARK_SIZE} {MARK_SIZE} {MARK_SIZE} {MARK_SIZE} re f"
        for bit in range(MARK_BITS)
        if number >> bit & 1
    ]
    if number == BLOTTED:
        boxes.append("134 197 11 13 re f")
    return f"BT /F 12 Tf 20 TL 40 280 Td {text} ET {' '.join(boxes)}"


def pdf(content: str) -> bytes:
    objects = [
        "<</Type /Catalog /Pages 2 0 R>>",
        "<</Type /Pages /Kids [3 0 R] /Count 1>>",
        f"<</Type /Page /Parent 2 0 R /MediaBox [0 0 {WIDTH} {HEIGHT}] /Contents 4 0 R"
        " /Resources <</Font <</F <</Type /Font /Subtype /Type1 /BaseFont /Courier>>>>>>>>",
        f"<</Length {len(content)}>>\nstream\n{content}\nendstream",
    ]
    text, table = "%PDF-1.4\n", "xref\n0 5\n0000000000 65535 f \n"
    for place, body in enumerate(objects, 1):
        table += f"{len(text):010} 00000 n \n"
        text += f"{place} 0 obj\n{body}\nendobj\n"
    end = f"trailer\n<</Size 5 /Root 1 0 R>>\nstartxref\n{len(text)}\n%%EOF\n"
    return (text + table + end).encode()


def write(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for number in range(1, COUNT + 1):
        path = folder / f"{number:02}{SUFFIXES[number % len(SUFFIXES)]}"
        document = pdf(drawing(number))
        if path.suffix == ".pdf":
            path.write_bytes(document)
        else:
            with pypdfium2.PdfDocument(document) as opened:
                opened[0].render(scale=2).to_pil().save(path)


if __name__ == "__main__":
    write(Path("invoices"))
    print(f"Wrote {COUNT} invoices into invoices/")
