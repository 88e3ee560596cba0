import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from spacy_dpstruct.recipes import download


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        if self.path not in self.server.files:
            self.send_error(404)
            return
        content = self.server.files[self.path]
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[: self.server.cut_after])

    def log_message(self, *args):
        pass


@pytest.fixture
def server(monkeypatch):
    """A server on loopback that stands in for both of GitHub's hosts. Put its content in `files`."""
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests, server.cut_after = {}, [], None
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(download, "FILE_HOST", f"{address}/raw")
        monkeypatch.setattr(download, "ARCHIVE_HOST", f"{address}/archive")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        thread = threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01})
        thread.start()
        yield server
        server.shutdown()
        thread.join()
