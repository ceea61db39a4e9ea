"""What one folder's files say about its packages and its Python."""

import contextlib
import glob
import re
import tomllib
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from multivon_report.core.dependencies import files
from multivon_report.core.model.errors import WRONG_SHAPE, UserError
from multivon_report.core.store.files import read_bytes

Sets = dict[str, set[str]]  # the packages of each group, extra or requirements file


def read_toml(path: Path) -> dict[str, Any]:
    if not path.is_file():
        return {}
    try:
        return tomllib.loads(read_bytes(path, "file", files.LARGEST_PIN_FILE).decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise UserError(
            f"{path} is not valid UTF-8 TOML ({error}). Fix it and run again."
        ) from error


def package_names(requirements: Iterable[object]) -> set[str]:
    matches = (re.match(r"\s*(\w[\w.-]*)", it) for it in requirements if isinstance(it, str))
    return {canonicalize_name(match[1]) for match in matches if match}


class Manifest:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._pyproject = read_toml(folder / files.PYPROJECT)

    @contextlib.contextmanager
    def shape_checked(self) -> Iterator[None]:
        try:
            yield
        except WRONG_SHAPE as error:
            raise UserError(
                f"The pyproject.toml or lock in {self.folder} has a value that package managers "
                f"would not take ({error}). Fix it and run again."
            ) from error

    def has(self, name: str) -> bool:
        return (self.folder / name).is_file()

    def get(self, *keys: str) -> Any:
        value: Any = self._pyproject
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return {} if value is None else value

    def uses(self, tool: str) -> bool:
        return tool in self.get("tool")

    @property
    def declares_packages(self) -> bool:
        """A pyproject.toml that only configures tools does not."""
        tables = self.get("project") or self.get("dependency-groups") or self.uses("poetry")
        return bool(tables or self.requirements or any(map(self.has, (*files.LOCKS, "setup.py"))))

    @property
    def is_package(self) -> bool:
        return bool(self.get("build-system")) or self.has("setup.py")

    @property
    def members(self) -> list[Path]:
        """The other projects of its uv workspace."""
        listed, excluded = (
            {
                (self.folder / name).resolve()
                for pattern in self.get("tool", "uv", "workspace", key)
                for name in glob.glob(pattern, root_dir=self.folder)
            }
            for key in ("members", "exclude")
        )
        return sorted(listed - excluded - {self.folder})

    @property
    def dependencies(self) -> set[str]:
        poetry = self.get("tool", "poetry", "dependencies").items()
        required = (n for n, it in poetry if not (isinstance(it, dict) and it.get("optional")))
        return package_names([*self.get("project", "dependencies"), *required])

    @property
    def extras(self) -> Sets:
        listed = self.get("tool", "poetry", "extras") | self.get("project", "optional-dependencies")
        return {name: package_names(packages) for name, packages in listed.items()}

    @property
    def groups(self) -> Sets:
        found = {name: package_names(it) for name, it in self.get("dependency-groups").items()}
        for name in self.get("tool", "poetry", "group"):
            own = package_names(self.get("tool", "poetry", "group", name, "dependencies"))
            found[name] = found.get(name, set()) | own
        for tool in ("uv", "poetry"):
            if older := package_names(self.get("tool", tool, "dev-dependencies")):
                found["dev"] = found.get("dev", set()) | older
        return found

    @cached_property
    def requirements(self) -> Sets:
        def read(name: str) -> bytes | None:
            return files.working_file(self.folder, name)

        return {
            name: package_names(
                line
                for part, only_constrains in files.with_includes([name], read).items()
                if not only_constrains
                for line in files.logical_lines(read(part) or b"")
            )
            for name in files.pin_files_in(self.folder, ".", ())
            if files.is_requirements(name) and "constraints" not in name
        }

    def locked_version(self, lock: str, package: str) -> str:
        packages = read_toml(self.folder / lock).get("package", ())
        return next((str(p.get("version")) for p in packages if p.get("name") == package), "")
