"""What the two CI providers read and write alike."""

import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

from multivon_report.core.model.report import Report
from multivon_report.providers.comments import Refused

_WORKSPACES = {"GITHUB_ACTIONS": "GITHUB_WORKSPACE", "GITLAB_CI": "CI_PROJECT_DIR"}


def workspace(env: Mapping[str, str]) -> Path | None:
    """The folder that the runner gave this job, or None outside CI."""
    folders = (env.get(name) for in_ci, name in _WORKSPACES.items() if env.get(in_ci) == "true")
    return next((Path(folder) for folder in folders if folder), None)


def read_token(env: Mapping[str, str], *names: str) -> str:
    return next((token for name in names if (token := env.get(name, "").strip())), "")


def check_token(token: str, missing: str) -> str:
    if not token:
        raise Refused(missing)
    # HTTP libraries quote a bad header value in their errors.
    if not re.fullmatch("[!-~]+", token):
        raise Refused("the token holds a space or a character outside ASCII. Copy it again.")
    return token


def address(url: object) -> str:
    """Fit for a log: with no password and no query."""
    parts = urlsplit(str(url))
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def commit_or_nothing(value: object) -> str:
    """Both forges give forty zeros where there is no commit."""
    return value if isinstance(value, str) and value.strip("0") else ""


def whole_number(value: object) -> int:
    return int(str(value)) if re.fullmatch("[0-9]{1,19}", str(value)) else 0


def outputs(report: Report, comment_url: str) -> dict[str, str]:
    cost = report.cost_usd
    return {
        "gate": report.verdict,
        "pass_rate": "" if report.pass_rate is None else f"{report.pass_rate:.4f}",
        "cost_usd": "unknown" if cost is None else f"{cost:.6f}",
        "comment_url": "".join(comment_url.split()),
    }
