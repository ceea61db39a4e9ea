"""A package index on loopback, with the wheels that .ci/tools downloads."""

import contextlib
import functools
import threading
import zipfile
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from packaging.utils import canonicalize_name

from tests.support import tools

MANAGERS = tools.TOOLS / "managers"


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


class PackageIndex:
    def __init__(self, folder):
        self.folder, self.url = folder, ""
        for wheel in (*(tools.TOOLS / "wheels").iterdir(), *MANAGERS.iterdir()):
            with contextlib.suppress(FileExistsError):
                self._place(wheel.name).symlink_to(wheel)

    def _place(self, file):
        folder = self.folder / canonicalize_name(file.partition("-")[0])
        folder.mkdir(parents=True, exist_ok=True)
        return folder / file

    def publish(self, name, version):
        info = f"{name}-{version}.dist-info"
        with zipfile.ZipFile(self._place(f"{name}-{version}-py3-none-any.whl"), "w") as wheel:
            files = {
                f"{name}.py": f"VERSION = {version!r}\n",
                f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
                f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            }
            files[f"{info}/RECORD"] = "".join(f"{f},,\n" for f in (*files, f"{info}/RECORD"))
            for path, text in files.items():
                wheel.writestr(path, text)

    @property
    def env(self):
        return {
            "PIP_CONFIG_FILE": "/dev/null",
            "PIP_NO_INDEX": "0",
            "PIP_INDEX_URL": self.url,
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
            "UV_NO_SYSTEM_CONFIG": "1",
            "UV_DEFAULT_INDEX": self.url,
            "UV_PYTHON_DOWNLOADS": "never",
            "POETRY_KEYRING_ENABLED": "false",
        }

    @contextlib.contextmanager
    def running(self):
        handler = functools.partial(_Quiet, directory=self.folder)
        with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
            self.url = f"http://127.0.0.1:{server.server_port}/"
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
            try:
                yield self
            finally:
                server.shutdown()
