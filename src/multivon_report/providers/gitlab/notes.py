"""A merge request's notes, through python-gitlab."""

import contextlib
import warnings
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import urlsplit

import gitlab
import requests

from multivon_report import __version__
from multivon_report.providers import ci
from multivon_report.providers.comments import Comment, Refused, TryAgain
from multivon_report.providers.gitlab.pipeline import Address

TOKEN_FIX = (
    "Create a project access token with the api scope and the Reporter role under Settings > "
    "Access tokens (or a personal one with the api scope), and store it as MULTIVON_GITLAB_TOKEN "
    "under Settings > CI/CD > Variables, masked and not protected."
)
_FIXES = {
    401: TOKEN_FIX,
    403: TOKEN_FIX,
    404: f"Check the address (CI_SERVER_URL), and that the token can see the project. {TOKEN_FIX}",
}
# The library's own retries wait without bound, and resend a POST that may have worked.
NO_RETRIES: dict[str, Any] = {"obey_rate_limit": False, "max_retries": 0}


def _origin(url: str) -> tuple[str | None, int]:
    parts = urlsplit(url)
    return parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)


class _Session(requests.Session):
    """Stays on one server: redirects and page links would take the token along to another."""

    def __init__(self, server: str) -> None:
        super().__init__()
        self._origin = _origin(server)
        self.retry_after: int | None = None
        self.last_asked = ""

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        if _origin(request.url or "") != self._origin:
            raise Refused("GitLab pointed to another server. Check CI_SERVER_URL.")
        self.last_asked = f"{request.method} {ci.address(request.url)}"
        response = super().send(request, **options)
        self.retry_after = ci.whole_number(response.headers.get("Retry-After")) or None
        return response


class MergeRequest:
    max_bytes = 200_000

    def __init__(self, address: Address, env: Mapping[str, str]) -> None:
        token = ci.read_token(env, "MULTIVON_GITLAB_TOKEN", "GITLAB_TOKEN")
        if token == env.get("CI_JOB_TOKEN"):
            token = ""
        # With no address, python-gitlab would send the token to gitlab.com.
        if not (server := env.get("CI_SERVER_URL")):
            raise Refused("CI_SERVER_URL is not set.")
        self._session = _Session(server)
        self._gitlab = gitlab.Gitlab(
            server,
            private_token=ci.check_token(token, f"CI_JOB_TOKEN cannot write notes. {TOKEN_FIX}"),
            timeout=20,
            ssl_verify=env.get("CI_SERVER_TLS_CA_FILE") or True,
            user_agent=f"multivon-report/{__version__}",
            keep_base_url=True,
            session=self._session,
        )
        self._address = address
        self._requests = self._gitlab.projects.get(address.project, lazy=True).mergerequests
        self._notes = self._requests.get(address.iid, lazy=True).notes

    def comments(self) -> list[Comment]:
        with self._translated():
            notes = self._notes.list(iterator=True, per_page=100, **NO_RETRIES)
            return [
                self._comment(note.attributes)
                for note in notes
                if not note.attributes.get("system")
            ]

    def own_name(self) -> str:
        with self._translated():
            user: Any = self._gitlab.http_get("/user", **NO_RETRIES)
            return str(user["id"])

    def create(self, body: str) -> Comment:
        with self._translated():
            return self._comment(self._notes.create({"body": body}, **NO_RETRIES).attributes)

    def update(self, comment: int, body: str) -> Comment:
        with self._translated():
            return self._comment(self._notes.update(comment, {"body": body}, **NO_RETRIES))

    def _comment(self, note: Mapping[str, Any]) -> Comment:
        page = f"{self._address.project_url}/-/merge_requests/{self._address.iid}"
        author = str((note.get("author") or {}).get("id"))
        return Comment(note["id"], note.get("body") or "", author, f"{page}#note_{note['id']}")

    @contextlib.contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            with warnings.catch_warnings(action="ignore"):
                yield
        except gitlab.GitlabError as error:
            status = error.response_code or 0
            asked, said = self._session.last_asked, str(error.error_message)[:300]
            what = f"GitLab answered {asked} with {status or 'an error'}: {said}"
            # A note that was deleted since we listed it is created anew.
            if (
                status == 429
                or status >= 500
                or (status == 404 and isinstance(error, gitlab.GitlabUpdateError))
            ):
                raise TryAgain(what, self._session.retry_after) from error
            raise Refused(f"{what}. {_FIXES.get(status, '')}") from error
        except requests.exceptions.SSLError as error:
            raise Refused(
                f"{error}. Give the runner your CA file, so that it sets CI_SERVER_TLS_CA_FILE."
            ) from error
        except (OSError, LookupError, TypeError) as error:
            raise TryAgain(
                f"GitLab gave no usable reply ({type(error).__name__}: {error})"
            ) from error
