"""An HTTP proxy on the loopback interface that injects faults in front of a test's tracking server."""

import threading
from contextlib import contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.processes import HOST


class FaultHandler(BaseHTTPRequestHandler):
    def handle_request(self):
        proxy, body = self.server, self.read_body()
        proxy.paths.append(self.path)
        status = proxy.choose_status(self.command, self.path, body)
        content = b'{"detail": "injected"}'
        if status is None or proxy.forwards_failed_requests:
            connection = HTTPConnection(HOST, proxy.upstream_port)
            connection.request(self.command, self.path, body, {"Content-Type": self.headers.get("Content-Type", "")})
            response = connection.getresponse()
            upstream_content = response.read()
            connection.close()
            if status is None:
                status, content = response.status, upstream_content
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = handle_request

    def read_body(self):
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))

    def log_message(self, *arguments):
        pass


@contextmanager
def run_proxy(upstream_port):
    """Yield a server whose `choose_status(method, path, body)` returns the status to inject, or None to forward."""
    with ThreadingHTTPServer((HOST, 0), FaultHandler) as proxy:
        proxy.upstream_port, proxy.uri, proxy.paths = upstream_port, f"http://{HOST}:{proxy.server_port}", []
        proxy.choose_status, proxy.forwards_failed_requests = lambda *_: None, False
        threading.Thread(target=proxy.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
