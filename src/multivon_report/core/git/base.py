"""The commit that a change is measured from, and files as that commit has them."""

from functools import cached_property
from pathlib import Path

from attrs import evolve

from multivon_report.core.git import history
from multivon_report.core.git.lfs import Pointer
from multivon_report.core.git.repository import Repo
from multivon_report.core.model.change import Change
from multivon_report.core.model.errors import UserError
from multivon_report.core.model.findings import Finding, GateFileEdited, Worded
from multivon_report.core.model.settings import NO_BASELINE
from multivon_report.core.store.files import read_bytes

_UNCHECKED = (
    "Git cannot show the base here, so the saved baseline, the policy and the settings are the "
    "change's own copies. Check that it does not edit them."
)


class BaseCommit:
    """Finds the base on demand, since that may take a fetch, and reads files from it."""

    def __init__(
        self, repo: Repo | None, change: Change, named_ref: str | None, git_failure: str = ""
    ) -> None:
        self.repo = evolve(repo, fetch_config=change.fetch_config) if repo else None
        self.change = change
        self._named_ref = None if named_ref == NO_BASELINE else named_ref
        # Without git, what a change adds cannot be told from what it has renamed or deleted.
        self.out_of_reach = not repo and bool(
            git_failure or change.base_commit or change.base_branch
        )
        self.notes: list[Finding] = [Worded(_UNCHECKED)] if self.out_of_reach else []

    @cached_property
    def found(self) -> tuple[str, str] | None:
        """The commit and its label, or None if the change has no base."""
        repo, change = self.repo, self.change
        if repo is None:
            return None
        if change.base_commit:
            return history.find_commit(repo, change.base_commit), change.base_commit[:10]
        if change.base_branch is None or not repo.commit("HEAD"):
            return None
        if self._named_ref:
            return history.find_commit(repo, self._named_ref), self._named_ref
        branch = change.base_branch or history.default_branch(repo)
        return history.merge_base(repo, branch), branch

    @cached_property
    def trusted_commit(self) -> str | None:
        try:
            return self.found[0] if self.found else None
        except UserError:
            # A checkout with no telling default branch can still be gated against a saved file.
            if self.change.base_branch != "" or self.repo is None:
                raise
            return self.repo.commit("HEAD")

    def base_version(self, path: Path, limit: int) -> bytes | None:
        name = self.repo.relative(path.parent.resolve() / path.name) if self.repo else None
        if not (self.repo and name and self.trusted_commit):
            return None
        return self.repo.file_at(self.trusted_commit, name, limit)

    def read(self, path: Path, what: str, limit: int) -> bytes:
        """The file as the base has it, so that a change cannot edit what judges it."""
        trusted = self.base_version(path, limit)
        if trusted is None:
            return refuse_pointer(read_bytes(path, what, limit), what, path)
        if not self.left_out(path) and (
            not path.is_file() or read_bytes(path, what, limit) != trusted
        ):
            self.notes.append(GateFileEdited(what, path.name))
        return refuse_pointer(trusted, what, path)

    def left_out(self, path: Path) -> bool:
        """Whether a sparse checkout lacks the file, which the change has not deleted."""
        return bool(self.repo and self.repo.leaves_out(path.parent.resolve() / path.name))

    def is_tracked(self, path: Path) -> bool:
        name = self.repo and self.repo.relative(path.parent.resolve() / path.name)
        return bool(self.repo and name and self.repo.paths("ls-files", "--", name))

    def adds(self, path: Path) -> bool:
        """Whether git tracks the file, and the base does not have it."""
        name = self.repo and self.repo.relative(path.parent.resolve() / path.name)
        if not (self.repo and name and self.is_tracked(path) and self.trusted_commit):
            return False
        return not self.repo.has(self.trusted_commit, name)


def refuse_pointer(content: bytes, what: str, path: Path) -> bytes:
    if Pointer.parse(content):
        raise UserError(f"The {what} {path} is a Git LFS pointer. Run git lfs pull first.")
    return content
