"""A loopback host for git's smart HTTP and for LFS, which demands a token and counts downloads."""

import base64
import contextlib
import gzip
import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKEN = "ghs_onlyforthelocalgithost"
CREDENTIALS = base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode()


class GitHost:
    """Serves the repositories in a project's scratch folder, each as /NAME/.git."""

    def __init__(self, project):
        self.folder, self.env = project.scratch, project.env
        self.downloads, self.batches, self.packs = [], 0, 0
        self.downloads_break = False

    @property
    def fetch_config(self):
        return {f"http.{self.url}/.extraheader": f"AUTHORIZATION: basic {CREDENTIALS}"}

    def reset_counts(self):
        self.downloads, self.batches, self.packs = [], 0, 0

    def answer(self, path, headers, body):
        if headers.get_all("Authorization") != [f"basic {CREDENTIALS}"]:
            return 401, "text/plain", b"who are you?"
        name, _, route = path[1:].partition("/.git/")
        if route == "info/lfs/objects/batch":
            self.batches += 1
            objects = [self._offer(name, item) for item in json.loads(body)["objects"]]
            return 200, "application/vnd.git-lfs+json", json.dumps({"objects": objects}).encode()
        if route.startswith("download/"):
            if self.downloads_break:
                return 500, "text/plain", b"broken"
            content = self._stored(name, route.removeprefix("download/")).read_bytes()
            self.downloads.append(content.decode())
            return 200, "application/octet-stream", content
        advertising = route.startswith("info/refs")
        self.packs += b"command=fetch" in body
        options = ["--stateless-rpc", *(["--advertise-refs"] if advertising else [])]
        done = subprocess.run(
            ["git", "-c", "uploadpack.allowFilter=true", "upload-pack", *options, name],
            cwd=self.folder,
            env=self.env | {"GIT_PROTOCOL": "version=2"},
            input=body,
            capture_output=True,
        )
        kind = "advertisement" if advertising else "result"
        return 200, f"application/x-git-upload-pack-{kind}", done.stdout

    def _stored(self, name, oid):
        return self.folder / name / ".git" / "lfs" / "objects" / oid[:2] / oid[2:4] / oid

    def _offer(self, name, item):
        if not self._stored(name, item["oid"]).exists():
            return item | {"error": {"code": 404, "message": "Object does not exist"}}
        href = f"{self.url}/{name}/.git/download/{item['oid']}"
        return item | {"actions": {"download": {"href": href}}}

    @contextlib.contextmanager
    def running(self):
        host = self

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                if self.headers.get("Content-Encoding") == "gzip":
                    body = gzip.decompress(body)
                status, kind, content = host.answer(self.path, self.headers, body)
                self.send_response_only(status)
                self.send_header("Content-Type", kind)
                self.send_header("Content-Length", str(len(content)))
                self.end_headers()
                self.wfile.write(content)

            do_GET = do_POST = answer

        with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            self.url = f"http://127.0.0.1:{server.server_port}"
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
            try:
                yield self
            finally:
                server.shutdown()
