"""Each side sees its own commit's content: Git LFS, partial clones and sparse checkouts."""

import os
import shutil

import pytest

from multivon_report.core.git.discovery import moves_since
from multivon_report.core.git.lfs import unlogged_storage
from multivon_report.core.git.repository import GitError, Repo
from multivon_report.core.git.worktree import worktree
from multivon_report.core.model.errors import UserError
from tests.support import apps
from tests.support.events import event_env, pull_request
from tests.support.git_host import CREDENTIALS, TOKEN, GitHost
from tests.support.owners import give_away
from tests.support.project import Project
from tests.support.tools import program

TRACKED = {".gitattributes": "*.bin filter=lfs -text\nprompt.txt filter=lfs -text\n"}
NAMES = ("kept", "edited", "moved", "deleted")
DATA = {f"data/{name}.bin": f"{name} at the base" for name in NAMES}
POINTER = "pointer"


@pytest.fixture
def host(project, monkeypatch):
    """Also gives code that runs in process the project's environment, with git-lfs in it."""
    (folder := project.scratch / "bin").mkdir()
    (folder / "git-lfs").symlink_to(program("git-lfs"))
    project.env["PATH"] = f"{folder}{os.pathsep}{project.env['PATH']}"
    project.git("lfs", "install", "--local")
    monkeypatch.setattr(os, "environ", dict(project.env))
    with GitHost(project).running() as running:
        yield running


def signed_in(host, checkout, *args):
    ((key, value),) = host.fetch_config.items()
    checkout.git("-c", f"{key}={value}", *args)
    host.reset_counts()


def clone(host, project, *options, pull=None):
    """As with `persist-credentials: false`. `pull` is a pattern of the LFS files to download."""
    signed_in(host, project, "clone", "-q", *options, f"{host.url}/repo/.git", "../clone")
    checkout = Project(project.scratch, "clone", init=False)
    checkout.env = dict(project.env)
    if pull:
        checkout.git("lfs", "install", "--local", "--skip-smudge")
        signed_in(host, checkout, "lfs", "pull", f"--include={pull}")
    return checkout


def change_data(project):
    project.start(TRACKED | DATA)
    project.git("mv", "data/moved.bin", "data/new name.bin")
    project.git("rm", "data/deleted.bin")
    project.commit({"data/edited.bin": "edited on the head"})


def users_state(checkout):
    files = [
        *checkout.root.glob("data/*"),
        *(checkout.root / ".git" / n for n in ("config", "index")),
    ]
    return {file: file.read_bytes() for file in files}


def assert_token_on_no_disk(project):
    files = [
        file for file in project.scratch.rglob("*") if file.is_file() and not file.is_symlink()
    ]
    assert [file for file in files if CREDENTIALS.encode() in file.read_bytes()] == []


def baseline(host, checkout, base):
    before = users_state(checkout)
    with worktree(Repo(checkout.root, host.fetch_config), base, []) as root:
        found = {str(file.relative_to(root)): file.read_text() for file in root.rglob("*.bin")}
    assert users_state(checkout) == before
    return {name: POINTER if "sha256:" in text else text for name, text in found.items()}


def gate_on_github(host, project, checkout, *options):
    payload = pull_request(project.git("rev-parse", "HEAD"), project.base)
    env = event_env(
        project.scratch,
        "pull_request",
        payload,
        GITHUB_ACTIONS="true",
        GITHUB_REPOSITORY="acme/shop",
        GITHUB_SERVER_URL=host.url,
        GITHUB_API_URL="http://127.0.0.1:9",
        GITHUB_WORKSPACE=str(checkout.root),
        MULTIVON_GITHUB_TOKEN=TOKEN,
    )
    return checkout.run("--provider", "github", "--comment-mode", "off", *options, env=env)


def leaky_change(project):
    blind = f"import os; assert {CREDENTIALS[::-1]!r}[::-1] not in str(os.environ)"
    project.start({**TRACKED, **apps.shop(extra=blind), "prompt.txt": "leak40"})
    project.commit(apps.faults("leak", 7))


def test_a_partial_clone_without_stored_credentials_is_gated_on_the_bases_content(host, project):
    leaky_change(project)
    checkout = clone(host, project, "--depth=1", "--filter=tree:0", pull="*")
    before = users_state(checkout)
    result = gate_on_github(host, project, checkout)
    assert result.verdict == "FIX_THEN_MERGE", result.out
    assert result.row("pii_detection")["rose"] == 1  # a pointer would not fail case 40
    assert host.downloads == ["leak40"]
    assert users_state(checkout) == before
    assert_token_on_no_disk(project)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["whole", "blobless", "sparse", "another user's"])
def test_a_private_test_merge_at_depth_1_is_gated_with_no_stored_credentials(host, project, kind):
    def service(name):
        files = apps.shop(cases=12) | {"prompt.txt": "leak11"}
        return {f"{name}/{file}": text for file, text in files.items()}

    policy = {"ci/policy.yaml": "gates: [{rule: pass_rate < 0.5, on_fail: NEEDS_REWORK}]"}
    unused = service("billing") if kind == "sparse" else {}
    project.start(TRACKED | service("shop") | unused | policy)
    project.commit({"shop/prompt.txt": "leak11 wrong1 wrong2 wrong3 wrong4 wrong5 wrong6 wrong7"})
    project.git("checkout", "--quiet", "main")
    newer_main = project.commit({"shop/prompt.txt.md": "merged since the event's base.sha"})
    project.git("checkout", "--quiet", "-b", "test-merge")
    project.git("merge", "--quiet", "--no-edit", "feature")
    options = {"whole": [], "sparse": ["--filter=blob:none", "--sparse"]}
    checkout = clone(host, project, "--depth=1", *options.get(kind, ["--filter=blob:none"]))
    project.git("checkout", "--quiet", "feature")
    if kind == "sparse":
        signed_in(host, checkout, "sparse-checkout", "set", "shop")
    checkout.git("lfs", "install", "--local", "--skip-smudge")
    signed_in(host, checkout, "lfs", "pull", "--include=shop")
    if kind == "another user's":
        give_away(checkout.root)
    before = users_state(checkout)

    result = gate_on_github(host, project, checkout, "--gate-policy", "ci/policy.yaml")
    assert (result.verdict, result.code) == ("NEEDS_REWORK", 1), result.out
    assert result.report["baseline"]["commit"] == newer_main
    assert "pass_rate < 0.5" in result.rules
    assert result.row("pii_detection")["fell"] == 0  # with a pointer, the base would not leak
    assert host.downloads == ["leak11"]
    notes = [note for note in result.report["notes"] if "sparse" in note or "policy" in note]
    assert ["billing/eval.py" in note for note in notes] == [True] * (kind == "sparse")
    assert users_state(checkout) == before
    assert_token_on_no_disk(project)


def test_content_that_the_server_lost_makes_the_job_inconclusive(host, project):
    leaky_change(project)
    checkout = clone(host, project, pull="*")
    shutil.rmtree(project.root / ".git" / "lfs" / "objects")
    result = gate_on_github(host, project, checkout)
    assert (result.verdict, result.code) == ("INCONCLUSIVE", 3)
    for words in ("prompt.txt", "does not exist", "git lfs fetch"):
        assert words in result.report["reason"]


@pytest.mark.parametrize("setup", ["skip-smudge", "variable", "excluded", "no filter"])
def test_the_baseline_has_content_however_the_head_got_it(host, project, setup):
    change_data(project)
    checkout = clone(host, project, pull="*")
    if setup == "variable":
        checkout.git("lfs", "install", "--local", "--force")
        os.environ["GIT_LFS_SKIP_SMUDGE"] = "1"
    elif setup == "excluded":
        checkout.git("config", "lfs.fetchexclude", "*")
    elif setup == "no filter":
        checkout.git("config", "--remove-section", "filter.lfs")
        checkout.git("config", "--remove-section", "lfs")
        shutil.rmtree(checkout.root / ".git" / "lfs")
    for _ in range(2):  # the second job downloads nothing
        assert baseline(host, checkout, project.base) == DATA
        assert sorted(host.downloads) == ["deleted at the base", "edited at the base"]
        assert host.batches == 1


def test_a_head_with_pointers_downloads_nothing_even_with_the_filter_on(host, project):
    change_data(project)
    checkout = clone(host, project)
    checkout.git("lfs", "install", "--local")
    assert baseline(host, checkout, project.base) == dict.fromkeys(DATA, POINTER)
    repo = Repo(checkout.root, host.fetch_config)
    assert repo.file_at(project.base, "data/edited.bin", 1000).startswith(b"version ")
    assert host.batches == 0


def test_files_that_were_not_pulled_stay_pointers(host, project):
    change_data(project)
    found = baseline(host, clone(host, project, pull="edited.bin"), project.base)
    assert found == DATA | {"data/kept.bin": POINTER, "data/moved.bin": POINTER}


def test_the_last_large_file_is_real_on_the_baseline_of_its_removal(host, project):
    project.start(TRACKED | DATA).git("rm", "-r", "data", ".gitattributes")
    project.commit()
    assert baseline(host, clone(host, project), project.base) == DATA


def test_the_server_is_the_one_that_lfsconfig_names(host, project):
    project.write({".lfsconfig": f"[lfs]\nurl = {host.url}/repo/.git/info/lfs\n"})
    change_data(project)
    checkout = clone(host, project, pull="*")
    checkout.git("remote", "set-url", "origin", "http://127.0.0.1:9/elsewhere.git")
    assert baseline(host, checkout, project.base) == DATA


@pytest.mark.parametrize("fault", ["no token", "broken", "no git-lfs"])
def test_a_failed_download_names_cause_and_fix_and_keeps_the_token(host, project, fault):
    change_data(project)
    checkout = clone(host, project, pull="*")
    checkout.git("config", "lfs.transfer.maxretries", "1")
    host.downloads_break = fault == "broken"
    if fault == "no git-lfs":
        (project.scratch / "bin" / "git-lfs").unlink()
        (project.scratch / "bin" / "git").symlink_to(program("git"))
        os.environ["PATH"] = str(project.scratch / "bin")
    repo = Repo(checkout.root, {} if fault == "no token" else host.fetch_config)
    before = users_state(checkout)
    with pytest.raises(GitError) as raised, worktree(repo, project.base, []):
        pass
    cause = {
        "no token": "could not read Username",
        "broken": "Server error",
        "no git-lfs": "not installed",
    }
    for words in ("data/deleted.bin, data/edited.bin", cause[fault], "git lfs fetch"):
        assert words in str(raised.value)
    assert CREDENTIALS not in str(raised.value)
    assert users_state(checkout) == before
    assert_token_on_no_disk(project)


def test_file_at_gives_content_and_checks_the_limit_before_downloading(host, project):
    project.start(TRACKED | {"run.bin": "saved", "huge.bin": "x" * 5000})
    project.commit({"run.bin": "saved again", "huge.bin": "x"})
    repo = Repo(clone(host, project, "--filter=blob:none", pull="*").root, host.fetch_config)
    assert repo.file_at(project.base, "run.bin", 1024) == b"saved"
    with pytest.raises(UserError, match="larger than the limit"):
        repo.file_at(project.base, "huge.bin", 1024)
    assert host.downloads == ["saved"]


@pytest.mark.parametrize(("kind", "packs"), [("blob:none", 1), ("tree:0", 2)])
def test_a_sparse_partial_clone_fetches_its_cone_in_one_batch(host, project, kind, packs):
    def files(side):
        return {f"{top}/{n}/a.bin": f"{top}{n}{side}" for top in ("in", "out") for n in range(5)}

    project.start(files("base")).commit(files("head"))
    checkout = clone(host, project, f"--filter={kind}", "--sparse")
    signed_in(host, checkout, "sparse-checkout", "set", "in")
    inside = {name: text for name, text in files("base").items() if name.startswith("in/")}
    assert baseline(host, checkout, project.base) == inside
    assert host.packs == packs  # trees come in one of their own
    outside = checkout.git("rev-list", "--objects", "--missing=print", project.base)
    assert outside.count("?") == 5


def test_a_partial_clone_finds_a_moved_suite_or_says_that_it_cannot(host, project):
    project.start(apps.shop()).git("mv", "eval.py", "eval_suite.py")
    project.commit({"eval_suite.py": apps.suite() + "# moved\n"})
    root = clone(host, project, "--filter=tree:0").root
    with pytest.raises(GitError, match="partial clone needs its remote"):
        Repo(root).has(project.base, "eval.py")
    renamed, _ = moves_since(Repo(root, host.fetch_config), project.base)
    assert renamed == {root / "eval_suite.py": root / "eval.py"}


def test_a_diff_in_a_blobless_clone_survives_files_that_were_only_touched(host, project):
    project.start({"a": "same", "b": "old"}).commit({"b": "new"})
    root = clone(host, project, "--filter=blob:none").root
    for name in "ab":
        os.utime(root / name, (1, 1))
    assert Repo(root, host.fetch_config).edited_since(project.base) == ["b"]


def test_a_diff_leaves_the_index_alone(host, project):
    project.start(TRACKED | DATA)
    os.utime(project.root / "data" / "kept.bin", (1, 1))
    before = users_state(project)
    assert Repo(project.root).edited_since(project.base) == []
    assert users_state(project) == before


@pytest.mark.parametrize("change", ["updated", "removed", "outside the cone"])
def test_submodules_follow_the_same_rules(host, project, change):
    models = Project(project.scratch, "models")
    models.env = project.env
    models.git("lfs", "install", "--local")
    models.commit(TRACKED | {"model.bin": "old"})
    project.git("submodule", "add", "../models/.git", "lib/models")
    project.start({})
    project.git("config", "--file", ".gitmodules", "submodule.lib/models.url", "../../models/.git")
    project.base = project.commit()
    if change == "updated":
        models.commit({"model.bin": "new"})
        project.git("-C", "lib/models", "pull", "--quiet")
    elif change == "removed":
        project.git("rm", "--force", "lib/models")
    project.commit()
    checkout = clone(host, project, *(["--sparse"] if change == "outside the cone" else []))
    if change == "updated":
        signed_in(host, checkout, "submodule", "update", "--init")
        checkout.git("-C", "lib/models", "lfs", "install", "--local")
        signed_in(host, checkout, "-C", "lib/models", "lfs", "pull")
    expected = {} if change == "outside the cone" else {"lib/models/model.bin": "old"}
    assert baseline(host, checkout, project.base) == expected


def test_a_crash_of_git_lfs_puts_the_token_in_no_log_and_no_message(host, project):
    config = unlogged_storage(project.scratch / "storage")
    with pytest.raises(GitError, match="Unable to log") as raised:
        # The command with which git-lfs tries out its crash log.
        Repo(project.root, host.fetch_config).run("lfs", "logs", "boomtown", config=config)
    assert CREDENTIALS not in str(raised.value)
    assert_token_on_no_disk(project)


def test_a_saved_baseline_outside_a_sparse_checkout_is_read_from_git(project):
    project.start(apps.shop(cases=12) | {"saved/empty": ""}).run("--save-report", "saved/base.json")
    project.git("add", "saved")
    project.git("commit", "--message", "Save a baseline")
    project.git("branch", "--force", "main")
    project.git("sparse-checkout", "set", "nothing")
    assert not (project.root / "saved").exists()
    result = project.write(apps.faults("leak", 8)).run("--baseline", "saved/base.json")
    assert (result.verdict, result.report["baseline"]["kind"]) == ("NEEDS_REWORK", "saved")
    assert not any("base.json" in note for note in result.report["notes"])
