"""Fakes of the two remote renderers, on loopback. No real provider can be reached from the tests.

They are written from what the providers have published, whose shapes tests/providers/test_contract.py pins.
They lay out with WeasyPrint, and add the metadata that a provider would.
"""

import base64
import io
import itertools
import json
import re
import threading
import time
import warnings
from collections import namedtuple
from functools import lru_cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pikepdf

KEY = "dummy-key"
Request = namedtuple("Request", "method path headers body at")
Reply = namedtuple("Reply", "status body headers", defaults=(b"", {}))
#: In a script: do what was asked, then close the connection without an answer.
HANG_UP = Reply(0)
_layout = threading.Lock()


@lru_cache
def pdf_of(html):
    """Lay the HTML out, and add a provider's metadata."""
    with _layout, warnings.catch_warnings(action="ignore"):
        import weasyprint

        made = weasyprint.HTML(string=html, url_fetcher=weasyprint.URLFetcher(allowed_protocols={"data"})).write_pdf()
    with pikepdf.open(io.BytesIO(made)) as pdf:
        pdf.docinfo["/Creator"] = "Fake Renderer Inc"
        pdf.save(saved := io.BytesIO())
    return saved.getvalue()


class Server:
    """Answers 404, but for the replies in `script`, by the kind of request: "submit", "poll" or "download"."""

    def __init__(self):
        self.reset()
        server = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                request = Request(self.command, self.path, self.headers, body, time.time())
                status, content, headers = server._answer(request)
                if status:
                    content = content if isinstance(content, bytes) else json.dumps(content).encode()
                    self.send_response_only(status)
                    headers = {"Date": self.date_time_string(), "Content-Length": len(content)} | headers
                    for name, value in headers.items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(content)

            do_POST = do_GET

        self._http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._http.handle_error = lambda *_: None  # A client that was killed.
        self.url = f"http://127.0.0.1:{self._http.server_port}"

    def reset(self):
        self.requests = {"submit": [], "poll": [], "download": []}
        self.script = {"submit": [], "poll": [], "download": []}
        self.jobs, self.tokens = {}, {}
        self.state = "done"
        """Or "working", or "failed"."""
        self.render = pdf_of
        self.answering = threading.Event()
        self.answering.set()

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.answering.set()
        self._http.shutdown()
        self._http.server_close()

    def _answer(self, request):
        if request.method == "POST":
            kind = "submit"
        elif "/download/" in request.path:
            kind = "download"
        else:
            kind = "poll"
        self.requests[kind].append(request)
        scripted = self.script[kind].pop(0) if self.script[kind] else None
        reply = self.answer(request) if scripted in (None, HANG_UP) else None
        self.answering.wait(120)
        return scripted or reply

    def answer(self, _request):
        return Reply(404)

    _numbers = itertools.count(1000)

    def take(self, html, token=None):
        """Accept a document and return its job's ID. The same token gives the same job."""
        if token is None or token not in self.tokens:
            self.tokens[token] = f"job-{next(self._numbers)}"
            self.jobs[self.tokens[token]] = html
        return self.tokens[token]

    def file(self, job_id):
        """Answer with a job's PDF."""
        return Reply(200, self.render(self.jobs[job_id]), {"Content-Type": "application/pdf"})


class DocRaptor(Server):
    api = "DocRaptor"

    def answer(self, request):
        if request.headers["Authorization"] != f"Basic {base64.b64encode(f'{KEY}:'.encode()).decode()}":
            return Reply(401, b"<errors><error>Please provide a valid API key.</error></errors>")
        route, _, job_id = request.path[1:].partition("/")
        if (request.method, route) == ("POST", "async_docs"):
            document = json.loads(request.body)
            if not {"name", "document_content"} <= document.keys() or document.get("document_type") != "pdf":
                return Reply(422)
            return Reply(200, {"status_id": self.take(document["document_content"])})
        if job_id not in self.jobs:
            return Reply(400 if route == "download" else 403)
        if route == "download":
            return self.file(job_id)
        if self.state == "failed":
            return Reply(200, {"status": "failed", "validation_errors": self.jobs[job_id][-200:]})
        done = {"download_id": job_id, "download_url": f"{self.url}/download/{job_id}", "number_of_pages": 1}
        return Reply(200, {"status": "working"} if self.state == "working" else {"status": "completed"} | done)


class SubmitAndPoll(Server):
    api = "SubmitAndPoll"

    @staticmethod
    def envelope(data=None, status=200, error=None):
        return Reply(status, {"ok": not error, "data": data, "error": error, "metadata": {"request_id": "r"}})

    def answer(self, request):
        if request.headers["Authorization"] != f"Bearer {KEY}":
            return self.envelope(status=401, error={"code": "UNAUTHORIZED"})
        if (request.method, request.path) == ("POST", "/v1/pdf/generate"):
            return self.envelope(
                {"job_id": self.take(json.loads(request.body)["html"], request.headers["Idempotency-Key"])}
            )
        found = re.fullmatch("/(download|v1/pdf/job/get)/(.+)", request.path)
        if not found or found[2] not in self.jobs:
            return self.envelope(status=404, error={"code": "NOT_FOUND"})
        if found[1] == "download":
            return self.file(found[2])
        if self.state == "done":
            return self.envelope({"status": "completed", "pdf_url": f"{self.url}/download/{found[2]}", "pages": 1})
        return self.envelope({"status": "running" if self.state == "working" else "failed"})
