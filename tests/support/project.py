"""A real git repository, and the installed command run in it."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

BIN = Path(sys.executable).parent
COMMAND = str(BIN / "multivon-report")
ROOT = Path(__file__).parents[2]
_NOWHERE = "http://127.0.0.1:9"


class Result(NamedTuple):
    code: int
    out: str
    err: str
    report: dict | None

    @property
    def verdict(self):
        assert self.report, self.err
        return self.report["verdict"]

    @property
    def rules(self):
        return {rule["rule"] for rule in self.report["rules"]}

    def row(self, name):
        return next(row for row in self.report["evaluators"] if row["name"] == name)


class Project:
    def __init__(self, scratch: Path, name="repo", init=True):
        self.scratch = scratch
        self.root = scratch / name
        for folder in ("home", "tmp"):
            (scratch / folder).mkdir(exist_ok=True, parents=True)
        # Built from nothing, so that no key, token or cache of the machine can get in.
        self.env = {
            "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(scratch / "home"),
            "TMPDIR": str(scratch / "tmp"),
            "LANG": "C.UTF-8",
            "OPENAI_BASE_URL": _NOWHERE,
            "ANTHROPIC_BASE_URL": _NOWHERE,
            "GIT_CONFIG_NOSYSTEM": "1",
            **{name: os.environ[name] for name in ("SSL_CERT_FILE",) if name in os.environ},
        }
        (scratch / "home" / ".gitconfig").write_text(
            '[user]\nname = test\nemail = test@example.com\n[protocol "file"]\nallow = always\n'
        )
        if init:
            self.root.mkdir()
            self.git("init", "--quiet", "--initial-branch=main")

    def sh(self, *command, cwd=".", env=None, check=True, timeout=900):
        done = subprocess.run(
            list(map(str, command)),
            cwd=self.root / cwd,
            env=self.env | (env or {}),
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        assert not (check and done.returncode), done.stdout + done.stderr
        return done

    def git(self, *args):
        return self.sh("git", *args).stdout.strip()

    def write(self, files):
        for name, text in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
        return self

    def edit(self, name, old, new):
        path = self.root / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))
        return self

    def commit(self, files=None):
        self.write(files or {})
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message=change")
        return self.git("rev-parse", "HEAD")

    def start(self, files):
        """Commits the baseline on main, and switches to a feature branch."""
        self.base = self.commit(files)
        self.git("checkout", "--quiet", "-b", "feature")
        return self

    def clone(self, *options, name="clone"):
        self.git("clone", "--quiet", *options, self.root.as_uri(), str(self.scratch / name))
        clone = Project(self.scratch, name, init=False)
        clone.env = dict(self.env)
        return clone

    def run(self, *args, cwd=".", env=None, report=True):
        path = self.scratch / "report.json"
        path.unlink(missing_ok=True)
        words = list(map(str, args))
        if report:
            at = words.index("--") if "--" in words else len(words)
            words[at:at] = ["--json", str(path)]
        done = self.sh(COMMAND, *words, cwd=cwd, env=env, check=False)
        assert "Traceback" not in done.stderr, done.stderr
        data = json.loads(path.read_text()) if path.exists() else None
        return Result(done.returncode, done.stdout, done.stderr, data)
