"""An OpenAI-compatible server on loopback that says what a test tells it to."""

import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKENS = 30


@dataclass
class Reply:
    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


HANG_UP = Reply(None)


def completion(content, finish_reason="stop", tokens=TOKENS, **message):
    choice = {"message": {"content": content, **message}, "finish_reason": finish_reason}
    return Reply({"choices": [choice], "usage": tokens and {"total_tokens": tokens}})


def error(status, message="no", **headers):
    named = {name.replace("_", "-"): str(value) for name, value in headers.items()}
    return Reply({"error": {"message": message}}, status, named)


@dataclass
class Request:
    path: str
    headers: object
    body: dict
    at: float

    def said(self, role):
        return "".join(m["content"] for m in self.body["messages"] if m["role"] == role)


class StandIn(ThreadingHTTPServer):
    """`answer` is a reply, its text, or a function from the request to either."""

    request_queue_size = 64

    def __init__(self, answer="fine"):
        super().__init__(("127.0.0.1", 0), _Answering)
        self.answer = answer
        self.requests = []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Answering(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = Request(self.path, self.headers, body, time.monotonic())
        self.server.requests.append(request)
        answer = self.server.answer
        reply = answer(request) if callable(answer) else answer
        if reply is not HANG_UP:
            with suppress(ConnectionError):
                self._send(completion(reply) if isinstance(reply, str) else reply)

    def _send(self, reply):
        body = json.dumps(reply.body).encode()
        self.send_response(reply.status)
        usual = {"Content-Type": "application/json", "Content-Length": str(len(body))}
        for name, value in (usual | reply.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
