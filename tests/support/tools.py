"""Programs and files that .ci/run provides, and that a plain checkout may lack."""

import os
import shutil
import socket
import subprocess
import sys

import pytest

from tests.support.project import ROOT

TOOLS = ROOT / ".tools"
SHARED = ROOT.parent / "shared"


def need(found, what):
    if not found:
        (pytest.fail if os.environ.get("REQUIRE_TOOLS") else pytest.skip)(f"needs {what}")
    return found


def program(name):
    ours = (TOOLS / folder for folder in ("conda/bin", "node_modules/.bin", "uv/bin"))
    folders = [*ours, os.environ["PATH"]]
    return need(shutil.which(name, path=os.pathsep.join(map(str, folders))), name)


def shared(name):
    if not (SHARED / name).exists():
        pytest.skip(f"needs ../shared/{name}")
    return SHARED / name


def on_loopback_only(request):
    """False outside a network namespace, after running the test inside one that has only `lo`."""
    if os.environ.get("IN_NAMESPACE"):
        assert [name for _, name in socket.if_nameindex() if name.startswith(("e", "w"))] == []
        return True
    unshare = [program("unshare"), "--net", *([] if os.geteuid() == 0 else ["--map-root-user"])]
    inside = ["sh", "-c", f'{program("ip")} link set lo up && exec "$@"', "sh"]
    done = subprocess.run(
        [
            *unshare,
            *inside,
            sys.executable,
            "-m",
            "pytest",
            "-q",
            "-m",
            "",
            "--tb=short",
            request.node.nodeid,
        ],
        cwd=ROOT,
        env={**os.environ, "IN_NAMESPACE": "1"},
        capture_output=True,
        text=True,
    )
    assert "1 passed" in done.stdout, done.stdout + done.stderr
    return False


def copy_of_our_checkout(folder):
    ignored = shutil.ignore_patterns(".git", ".venv", ".tools", "tests", ".*cache", "__pycache__")
    return shutil.copytree(ROOT, folder, ignore=ignored)


def offline_pip():
    need((TOOLS / "wheels").is_dir(), "the wheels that .ci/tools downloads")
    return {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(TOOLS / "wheels"), "PIP_NO_COMPILE": "0"}
