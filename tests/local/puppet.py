"""A program for Pods in tests. It serves its own environment, and misbehaves on request."""

import json
import os
import signal
import subprocess
import sys
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

failing = set()
#: Programs that each take 100 MiB in their own way, say so, and wait.
HOGS = {
    "/hog/private": "kept = b'x' * SIZE",
    "/hog/forked": "kept = b'x' * SIZE\nif not (os.fork() and os.fork()): time.sleep(600)",
    "/hog/file": "file = open('big', 'w+b'); file.truncate(SIZE); kept = mmap.mmap(file.fileno(), 0); kept.find(b'x')",
}


def start_hog(program):
    """Start a hog in a session of its own, as the sandbox does, and return its ID once it has its memory."""
    script = f"import mmap, os, time\nSIZE = 100 << 20\n{program}\nprint(flush=True)\ntime.sleep(600)"
    hog = subprocess.Popen([sys.executable, "-Sc", script], start_new_session=True, stdout=subprocess.PIPE)
    hog.stdout.readline()
    return hog.pid


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        answer = {"env": dict(os.environ), "argv": sys.argv[1:]}
        if self.path.startswith("/toggle/"):
            failing.symmetric_difference_update({self.path.removeprefix("/toggle")})
        elif self.path == "/spawn":
            answer = subprocess.Popen(["sleep", "600"], start_new_session=True).pid
        elif self.path in HOGS:
            answer = start_hog(HOGS[self.path])
        self.send_response(500 if self.path in failing else 200)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass


class Server(ThreadingTCPServer):
    allow_reuse_address = True

    def handle_error(self, *_):
        """A probe that hangs up early must not show in the log."""


if __name__ == "__main__":
    if "--stubborn" in sys.argv:
        signal.signal(signal.SIGTERM, lambda *_: print("ignored SIGTERM"))
    print("started")
    Server((os.environ["PDFJOB_HOST"], int(os.environ["PDFJOB_PORT"])), Handler).serve_forever()
