import hashlib
import json
import os
import subprocess
import sys
import time
import venv
import zipfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from multivon_report.core.dependencies import installer
from multivon_report.core.dependencies.errors import DependencyError
from multivon_report.core.dependencies.folders import cached_folder
from multivon_report.core.dependencies.overlay import Overlay, overlay_for
from multivon_report.core.dependencies.pins import changed_pins
from multivon_report.core.git.repository import Repo
from multivon_report.core.model.suite import Side
from tests.support.tools import program

BASE, HEAD = Side.BASELINE, Side.HEAD
REQUIREMENTS = "requirements.txt"
LOCAL = "--no-index\n-f wheels\n"


def uv_setting(tool):
    return program("uv") if tool == "uv" else tool


class Shop:
    """A repository, and an environment that has no pip."""

    def __init__(self, folder):
        self.root, self.base, self.cache = folder / "head", folder / "base", folder / "cache"
        self.venv = folder / "venv"
        self.python = str(self.venv / "bin" / "python")
        self.root.mkdir()
        venv.create(self.venv, symlinks=True)
        self.site = next(self.venv.glob("lib/*/site-packages"))
        self.git("init", "-q")

    def git(self, *args):
        identity = {"user.name": "Dev", "user.email": "dev@example.com"}
        return Repo(self.root).run(*args, config=identity)

    def write(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            else:
                path.write_bytes(content.encode() if isinstance(content, str) else content)

    def wheel(self, name, version, *requires, module=None, installed=False, folder="wheels"):
        stem = f"{name.replace('-', '_')}-{version}"
        fields = [
            f"Name: {name}",
            f"Version: {version}",
            *(f"Requires-Dist: {r}" for r in requires),
        ]
        files = {
            module or f"{name.replace('-', '_')}.py": f"VERSION = {version!r}\n",
            f"{stem}.dist-info/METADATA": "\n".join(["Metadata-Version: 2.1", *fields, ""]),
            f"{stem}.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
        }
        record = f"{stem}.dist-info/RECORD"
        files[record] = "".join(f"{path},,\n" for path in (*files, record))
        path = self.root / folder / f"{stem}-py3-none-any.whl"
        path.parent.mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(path, "w") as archive:
            for inner, text in files.items():
                archive.writestr(inner, text)
            if installed:
                archive.extractall(self.site)
        return path

    def change(self, before, after, suite="."):
        self.write(before)
        self.git("add", "-A")
        self.git("commit", "-qm", "Base", "--allow-empty")
        self.git("worktree", "add", "-q", "--detach", str(self.base))
        self.write(after)
        repo, folder = Repo(self.root), self.root / suite
        folders = [f for f in (folder, *folder.parents) if f.is_relative_to(self.root)]
        self.changes = changed_pins(repo, "HEAD", folders, repo.changed_since("HEAD"))
        return [(change.name, change.before, change.after) for change in self.changes]

    def repin(self, before, after):
        return self.change({REQUIREMENTS: LOCAL + before}, {REQUIREMENTS: LOCAL + after})

    def overlay(self, side, seconds=60):
        root = self.root if side is HEAD else self.base
        return overlay_for(self.changes, side, self.python, root, self.cache, seconds)

    def overlaid(self, side):
        folder = self.overlay(side).folder
        return sorted(path.stem for path in folder.glob("*.dist-info")) if folder else []


@pytest.fixture
def shop(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
        monkeypatch.delenv(name)
    for name, value in {
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_NO_INDEX": "1",
        "PIP_NO_CACHE_DIR": "1",
        "UV": "absent",
        "UV_NO_CONFIG": "1",
        "UV_OFFLINE": "1",
        "UV_CACHE_DIR": str(tmp_path / "uv"),
    }.items():
        monkeypatch.setenv(name, value)
    return Shop(tmp_path.resolve())


def locked(name, version, more=""):
    return f'[[package]]\nname = "{name}"\nversion = "{version}"\n{more}\n'


def from_wheels(name, version, more=""):
    return locked(name, version, f'source = {{ registry = "wheels" }}\n{more}')


def uv_project(*edges):
    listed = ", ".join(edge if "{" in edge else f'{{ name = "{edge}" }}' for edge in edges)
    return locked("shop", "0.1", f'source = {{ editable = "." }}\ndependencies = [{listed}]')


def pyproject(*requirements):
    return f'[project]\nname = "shop"\ndependencies = {json.dumps(requirements)}\n'


FORMATS = {
    "plain": (REQUIREMENTS, "Tone_Kit==1.0  # why\n"),
    "hashes": (REQUIREMENTS, 'tone-kit==1.0 ; os_name != "x" \\\n  --hash=sha256:ab\n  # via\n'),
    "windows": (REQUIREMENTS, "\ufeffother==3\r\ntone.kit==1.0\r\n"),
    "folder": ("requirements/prod.txt", "-e .\n-e ./lib[all]\ntone-kit == 1.0"),
    "constraints": ("constraints.txt", "tone-kit==1.0"),
    "project": ("pyproject.toml", pyproject("tone-kit==1.0")),
    "group": ("pyproject.toml", '[dependency-groups]\na = ["tone-kit==1.0", {include-group="b"}]'),
    "poetry": ("pyproject.toml", '[tool.poetry.group.a.dependencies]\ntone-kit = {version="1.0"}'),
    "uv lock": ("uv.lock", from_wheels("tone-kit", "1.0") + locked("shop", "1.0", "source={}")),
    "poetry lock": ("poetry.lock", locked("Tone_Kit", "1.0", "markers={dev='os_name==\"nt\"'}")),
    "pdm lock": ("pdm.lock", locked("tone-kit", "1.0")),
    "pylock": ("pylock.toml", '[[packages]]\nname = "tone-kit"\nversion = "1.0"'),
    "pipenv": ("Pipfile.lock", '{"_meta": {}, "default": {"tone-kit": {"version": "==1.0"}}}'),
}


@pytest.mark.parametrize(("file", "text"), FORMATS.values(), ids=FORMATS)
def test_a_bump_is_found(shop, file, text):
    found = shop.change({file: text}, {file: text.replace("1.0", "2.0")})
    assert found == [("tone-kit", "1.0", "2.0")]


def test_a_file_that_powershell_wrote_is_read(shop):
    after = {REQUIREMENTS: "a==1\r\ntone==2\r\n".encode("utf-16")}
    assert shop.change({REQUIREMENTS: "a==1\ntone==1"}, after) == [("tone", "1", "2")]


def test_includes_are_followed_whatever_their_name(shop):
    before = {"app/requirements.txt": "-r ../deps/a.in\ntone", "deps/a.in": "-c pins\n-r a.in"}
    found = shop.change(before | {"deps/pins": "tone==1"}, {"deps/pins": "tone==2"}, "app")
    assert found == [("tone", "1", "2")]


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ("tone @ git+https://me:secret@example.com/o/t.git@v1", "t.git@v1"),
        ("-e git+ssh://git@example.com/o/t.git@v1#egg=tone", "t.git@v1"),
        ("git+https://example.com/o/tone.git@v1", "tone.git@v1"),
        ("./wheels/tone-1-py3-none-any.whl", "tone-1-py3-none-any.whl"),
        ("tone[b,a]>=1,<2", "<2,>=1 [a,b]"),
    ],
)
def test_sources_are_shown_short_and_without_credentials(shop, line, shown):
    assert shop.repin(line, "") == [("tone", shown, "")]


@pytest.mark.parametrize(
    ("written", "meant"),
    [("^1.2", "<2,>=1.2"), ("^0.2.3", "<0.3,>=0.2.3"), ("~1.2.3", "<1.3,>=1.2.3"), ("*", "any")],
)
def test_poetry_ranges(shop, written, meant):
    text = f'[tool.poetry.dependencies]\npython = "^3.11"\ntone = "{written}"'
    assert shop.change({}, {"pyproject.toml": text}) == [("tone", "", meant)]


def test_another_services_pins_cost_no_process_and_no_parser(shop):
    shop.write({"ours/requirements.txt": "tone==1", "theirs/uv.lock": ""})
    code = (
        "import pathlib, subprocess, sys\n"
        "from multivon_report.core.dependencies.pins import Repo, changed_pins\n"
        "subprocess.Popen, root = None, pathlib.Path.cwd()\n"
        "print(changed_pins(Repo(root), 'HEAD', [root / 'ours', root], ['theirs/uv.lock']))\n"
        "print('packaging' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=shop.root) == b"[]\nFalse\n"


@pytest.mark.parametrize(("edited", "found"), [(">=0.5", []), ("==2", [("tone", "1", "2")])])
def test_a_lock_wins_until_the_project_rules_its_version_out(shop, edited, found):
    before = {"poetry.lock": locked("tone", "1"), "pyproject.toml": pyproject("tone>=1")}
    after = {"pyproject.toml": pyproject(f"tone{edited}"), REQUIREMENTS: "tone==3"}
    assert shop.change(before, after) == found


def test_an_ignored_lock_does_not_mask_a_change(shop):
    before = {".gitignore": "*.lock", "poetry.lock": locked("tone", "2"), REQUIREMENTS: "tone==1"}
    assert shop.change(before, {REQUIREMENTS: "tone==2"}) == [("tone", "1", "2")]


def test_a_migration_shows_only_the_versions_that_moved(shop):
    before = {"poetry.lock": locked("a", "1") + locked("b", "1")}
    lock = uv_project("a", "b") + from_wheels("a", "1") + from_wheels("b", "2")
    assert shop.change(before, {"poetry.lock": None, "uv.lock": lock}) == [("b", "1", "2")]


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("uv.lock", "<<<<<<< ours"),
        ("uv.lock", "package = [1]"),
        ("poetry.lock", locked("tone", "not a version")),
        ("pyproject.toml", b"\xff"),
        (REQUIREMENTS, "tone=1"),
    ],
)
def test_a_malformed_edit_names_the_file(shop, file, text):
    with pytest.raises(DependencyError, match=f"Cannot read the pins in {file} of the change"):
        shop.change({}, {file: text})


def test_what_is_equally_malformed_on_both_sides_does_not_matter(shop):
    shop.write({"uv.lock": "["})
    assert shop.repin("what is this\ntone==1", "what is this\ntone==2") == [("tone", "1", "2")]


def test_the_baseline_gets_its_version_once_and_the_environment_is_untouched(shop, monkeypatch):
    shop.wheel("tone", "1", "kept", "narrow<2", "gone", 'windows; os_name == "nt"')
    shop.wheel("narrow", "1")
    shop.wheel("gone", "1")
    for name in ("tone", "narrow", "kept"):
        shop.wheel(name, "2", installed=True)
    shop.repin("tone==1", "tone==2")
    environment = sorted(shop.venv.rglob("*"))
    assert shop.overlaid(BASE) == ["gone-1", "narrow-1", "tone-1"]
    assert sorted(shop.venv.rglob("*")) == environment

    monkeypatch.setattr(installer, "launch", None)
    assert shop.overlay(HEAD) == Overlay(None, ())
    env = {"PYTHONPATH": str(shop.overlay(BASE).folder)}
    code = "import tone, kept; print(tone.VERSION, kept.VERSION)"
    assert subprocess.check_output([shop.python, "-c", code], env=env) == b"1 2\n"


def test_a_head_that_was_not_synced_gets_its_versions(shop):
    shop.wheel("tone", "1", installed=True)
    shop.wheel("tone", "2")
    added = shop.wheel("added", "1", folder="vendor")
    shop.repin("tone==1\nlinter==1", f"tone==2\nlinter==2\nvendor/{added.name}")
    assert (shop.overlaid(BASE), shop.overlaid(HEAD)) == ([], ["added-1", "tone-2"])


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("tone>=1", "tone>=2"),
        ("linter==1", "linter==2"),
        ("multivon-eval==0.19.0", "multivon-eval==0.20.1"),
        ("multivon-eval<0.20", "multivon-eval>=0.20"),
        ('old==1; python_version < "3"', ""),
    ],
)
def test_changes_that_need_no_install(shop, before, after):
    shop.wheel("tone", "2", installed=True)
    shop.wheel("multivon-eval", "0.20.1", installed=True)
    assert shop.repin(before, after)
    assert shop.overlay(BASE) == shop.overlay(HEAD) == Overlay(None, ())


@pytest.mark.slow
def test_a_later_requirement_replaces_an_earlier_choice(shop):
    shop.wheel("tone", "1", "leaf", "middle")
    shop.wheel("middle", "1", "leaf<2")
    shop.wheel("leaf", "1")
    shop.wheel("leaf", "2")
    shop.repin("tone==1", "")
    assert shop.overlaid(BASE) == ["leaf-1", "middle-1", "tone-1"]


@pytest.mark.parametrize("tool", ["absent", "uv"])
def test_a_forked_lock_gives_this_platforms_versions(shop, monkeypatch, tool):
    monkeypatch.setenv("UV", uv_setting(tool))
    digest = hashlib.sha256(shop.wheel("tone", "1", "helper").read_bytes()).hexdigest()
    shop.wheel("helper", "1")
    shop.wheel("helper", "2")
    shop.wheel("tone", "2", installed=True)
    before = (
        uv_project("tone", '{ name = "windows", marker = "os_name == \'nt\'" }')
        + from_wheels("tone", "0.5", "resolution-markers = [\"python_version < '3'\"]")
        + from_wheels("tone", "1", "resolution-markers = [\"python_version >= '3'\"]")
        + f'wheels = [{{ hash = "sha256:{digest}" }}]\n'
        + from_wheels("helper", "1")
        + from_wheels("windows", "1")
    )
    shop.change({"uv.lock": before}, {"uv.lock": uv_project("tone") + from_wheels("tone", "2")})
    assert shop.overlaid(BASE) == ["helper-1", "tone-1"]
    assert shop.overlay(BASE).folder.joinpath("tone-1.dist-info/INSTALLER").read_text().strip() == (
        "uv" if tool == "uv" else "pip"
    )


def test_a_fork_with_the_releases_version_number_is_told_apart(shop):
    shop.wheel("tone", "1", installed=True)
    origin = {"url": "https://example.com/o/tone", "vcs_info": {"commit_id": "ab" * 20}}
    (shop.site / "tone-1.dist-info/direct_url.json").write_text(json.dumps(origin))
    shop.repin("tone==1", f"tone @ git+https://example.com/o/tone.git@{'ab' * 20}")
    assert (shop.overlaid(BASE), shop.overlaid(HEAD)) == (["tone-1"], [])


@pytest.mark.parametrize("tool", ["absent", "uv"])
def test_a_locks_private_index_gets_its_credentials(shop, monkeypatch, tool):
    class Private(SimpleHTTPRequestHandler):
        def send_head(self):
            if self.headers["Authorization"] == "Basic bWU6cEBzcw==":  # me:p@ss
                return super().send_head()
            return self.send_error(401)

    shop.wheel("tone", "1", folder="index/tone")
    shop.wheel("tone", "2", installed=True)
    (shop.site / "tone-2.dist-info/INSTALLER").write_text("uv")
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Private, directory=shop.root))
    Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}"
    for name, value in {
        "UV": uv_setting(tool),
        "UV_OFFLINE": "0",
        "UV_DEFAULT_INDEX": f"{address}/empty",
        "PIP_NO_INDEX": "0",
        "POETRY_HTTP_BASIC_OUR_INDEX_USERNAME": "me",
        "POETRY_HTTP_BASIC_OUR_INDEX_PASSWORD": "p@ss",
    }.items():
        monkeypatch.setenv(name, value)
    source = f'source = {{ type = "legacy", url = "{address}/index", reference = "our-index" }}'
    shop.change(*({"poetry.lock": locked("tone", version, source)} for version in "12"))
    with server:
        try:
            assert shop.overlaid(BASE) == ["tone-1"]
        finally:
            server.shutdown()


@pytest.mark.parametrize(
    ("pin", "seconds", "reason"),
    [
        ("tone==0.5", 60, "tone 0.5: No matching distribution found for tone==0.5"),
        (f"tone==1 --hash=sha256:{'0' * 64}", 60, "tone 1: THESE PACKAGES DO NOT MATCH THE HASHES"),
        ("tone==1", 0, "Cannot list the packages"),
    ],
)
def test_a_failure_is_explained_and_leaves_nothing(shop, pin, seconds, reason):
    shop.wheel("tone", "1")
    shop.wheel("tone", "2", installed=True)
    shop.repin(pin, "tone==2")
    with pytest.raises(DependencyError, match=reason):
        shop.overlay(BASE, seconds)
    assert not list(shop.cache.glob("*"))


def test_only_what_nothing_else_needs_is_hidden(shop):
    shop.wheel("new", "1", module="fresh/__init__.py", installed=True)
    shop.wheel("shop", "1", "new", installed=True)
    shop.wheel("cloud-new", "1", module="cloud/new.py", installed=True)
    shop.wheel("cloud-old", "1", "shared", module="cloud/old.py", installed=True)
    shop.wheel("shared", "1", "deep", installed=True)
    for name in ("deep", "vendored"):
        shop.wheel(name, "1", installed=True)
    after = pyproject("cloud-old", "new", "cloud-new", "shared", "deep", "vendored")
    before = {"pyproject.toml": pyproject("cloud-old"), "vendored.py": ""}
    shop.change(before, {"pyproject.toml": after})
    assert (shop.overlay(BASE).hidden, shop.overlay(HEAD).hidden) == (("fresh",), ())


def test_a_first_lock_hides_nothing(shop):
    shop.wheel("tone", "1", installed=True)
    assert shop.change({REQUIREMENTS: ""}, {"poetry.lock": locked("tone", "1")})
    assert shop.overlay(BASE).hidden == ()


def test_concurrent_jobs_share_one_whole_folder_and_old_ones_go(tmp_path):
    def fill(folder):
        folder.mkdir()
        for name in "ab":
            time.sleep(0.02)
            (folder / name).touch()

    os.utime(cached_folder(tmp_path, "0" * 32, fill), (0, 0))
    with ThreadPoolExecutor() as jobs:
        (folder,) = set(jobs.map(lambda _: cached_folder(tmp_path, "1" * 32, fill), range(4)))
    assert list(tmp_path.iterdir()) == [folder]
    assert sorted(os.listdir(folder)) == ["a", "b"]
