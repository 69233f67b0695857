"""An OpenAI-compatible server with three stand-in models, which each err in other fields.

A stand-in tells from the PDF, text or image that it is sent which invoice it is. It then looks the
record up, and adds its own mistakes.
"""

import base64
import io
import json
import re
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import make_up
from PIL import Image

PORT = 8765


def reads_pdfs(record: dict, number: int) -> None:
    """Is a month out in every second date."""
    if number % 2:
        year, month, _ = record["date"].split("-")
        record["date"] = f"{year}-{int(month) % 12 + 1:02}-01"


def reads_text(record: dict, number: int) -> None:
    """Mostly takes the last amount for the total. It lists lines backwards, which is no mistake."""
    if number % 3:
        record["total"] = record["lines"][-1]["amount"]
    record["lines"].reverse()


def reads_pages(record: dict, number: int) -> None:
    """Reads `ll` as `II`, and sometimes misses a line."""
    record["vendor"] = record["vendor"].replace("ll", "II")
    if number % 4 == 0:
        record["lines"].pop()


# Each model's mistakes, and the digit that it guesses under a blot.
MODELS = {
    "reads-pdfs": (reads_pdfs, "3"),
    "reads-text": (reads_text, "8"),
    "reads-pages": (reads_pages, "9"),
}


def answer(request: dict) -> dict:
    add_mistakes, guess = MODELS[request["model"]]
    content = next(each["content"] for each in request["messages"] if each["role"] == "user")
    number = number_of(content, takes_pdfs=add_mistakes is reads_pdfs)
    record = make_up.record(number)
    add_mistakes(record, number)
    if number == make_up.BLOTTED:
        record["order"] = record["order"][:-1] + guess
    return record


def number_of(content: str | list[dict], takes_pdfs: bool) -> int:
    if isinstance(content, str):
        return number_in_text(content)
    part = content[-1]
    if part["type"] == "image_url":
        return number_in_image(decoded(part["image_url"]["url"]))
    if not takes_pdfs:
        raise ValueError("this model takes no PDF")
    return number_in_text(decoded(part["file"]["file_data"]).decode("latin-1"))


def number_in_text(text: str) -> int:
    if not (found := re.search(r"INV-(\d+)", text)):
        raise ValueError("the stand-ins know only the invoices of make_up.py")
    return int(found[1])


def number_in_image(data: bytes) -> int:
    page = Image.open(io.BytesIO(data)).convert("L").resize((make_up.WIDTH, make_up.HEIGHT))
    size = make_up.MARK_SIZE
    number = sum(
        (page.getpixel(((bit + 1.5) * size, make_up.HEIGHT - 1.5 * size)) < 128) << bit
        for bit in range(make_up.MARK_BITS)
    )
    if not 1 <= number <= make_up.COUNT:
        raise ValueError("the stand-ins know only the invoices of make_up.py")
    return number


def decoded(url: str) -> bytes:
    return base64.b64decode(url.partition(",")[2])


class Chat(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        try:
            message = {"role": "assistant", "content": json.dumps(answer(request))}
            status, reply = 200, {"choices": [{"message": message, "finish_reason": "stop"}]}
        except (LookupError, ValueError) as error:
            status, reply = 400, {"error": {"message": str(error)}}
        body = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64


if __name__ == "__main__":
    with Server(("127.0.0.1", PORT), Chat) as server, suppress(KeyboardInterrupt):
        print(f"Three stand-in models answer at http://127.0.0.1:{PORT}/v1", flush=True)
        server.serve_forever()
