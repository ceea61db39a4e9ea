"""A real Gitea on loopback, for recording cassettes."""

import contextlib
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import httpx

from tests.support.tools import program

_CONFIG = """RUN_MODE = prod
RUN_USER = {user}
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[picture]
DISABLE_GRAVATAR = true
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
"""


@contextlib.contextmanager
def pull_request(port, comments):
    """Opens acme/shop#1 with these comments, and yields a `read` and a `write` token."""
    as_root = os.geteuid() == 0  # Gitea refuses to run as root
    user = "nobody" if as_root else os.environ["USER"]
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "app.ini")
        config.write_text(_CONFIG.format(user=user, folder=folder, port=port))
        for path in (folder, config):
            shutil.chown(path, user)
        command = [program("gitea"), "-c", str(config)]
        env = {"HOME": folder, "USER": user, "PATH": os.defpath}
        options = {"env": env, "cwd": folder, "user": user if as_root else None}

        def admin(words):
            return subprocess.check_output([*command, *words.split()], text=True, **options).strip()

        admin("migrate")
        admin(
            "admin user create --username acme --random-password "
            "--email ci@example.com --must-change-password=false"
        )
        tokens = {
            name: admin(
                f"admin user generate-access-token -u acme -t {name} --raw --scopes {scopes}"
            )
            for name, scopes in (("write", "all"), ("read", "read:issue,read:repository"))
        }
        server = subprocess.Popen([*command, "web"], stdout=subprocess.DEVNULL, **options)
        try:
            _open_pull_request(port, tokens["write"], comments)
            yield tokens
        finally:
            server.kill()
            server.wait()


def _open_pull_request(port, token, comments):
    headers = {"Authorization": f"Bearer {token}"}
    with httpx.Client(
        base_url=f"http://127.0.0.1:{port}/api/v1", headers=headers, timeout=60
    ) as api:
        for _ in range(200):
            with contextlib.suppress(httpx.ConnectError):
                api.get("/version")
                break
            time.sleep(0.1)
        for path, body in [
            ("/user/repos", {"name": "shop", "auto_init": True, "default_branch": "main"}),
            ("/repos/acme/shop/contents/a.txt", {"content": "YQ==", "new_branch": "feature"}),
            ("/repos/acme/shop/pulls", {"head": "feature", "base": "main", "title": "Reword"}),
            *(("/repos/acme/shop/issues/1/comments", {"body": body}) for body in comments),
        ]:
            api.post(path, json=body).raise_for_status()
