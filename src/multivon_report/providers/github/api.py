"""GitHub's REST API, with its many meanings of 403 sorted out."""

import contextlib
import ssl
import time
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import httpx

from multivon_report import __version__
from multivon_report.providers.ci import address, whole_number
from multivon_report.providers.comments import Comment, Refused, TryAgain
from multivon_report.providers.github.certificates import CA_FIX, is_untrusted

_MOST_REDIRECTS = 3
_MOST_PAGES = 1000
_SECONDARY_LIMIT_WAIT = 60
_PERMISSION_FIX = (
    "Give the job `permissions: pull-requests: write`. On a fork's pull request the token is "
    "always read-only: see the step summary, or post with `multivon-report publish`."
)


class Forbidden(Refused):
    pass


class Api:
    def __init__(self, url: str, repository: str, token: str, authorities: ssl.SSLContext) -> None:
        self.url = url.rstrip("/")
        self.repository_url = f"{self.url}/repos/{repository}"
        self._client = httpx.Client(
            timeout=20,
            verify=authorities,
            headers={
                "Authorization": f"Bearer {token}",
                "Accept": "application/vnd.github+json",
                "X-GitHub-Api-Version": "2022-11-28",
                "User-Agent": f"multivon-report/{__version__}",
            },
        )

    def close(self) -> None:
        self._client.close()

    def request(self, method: str, url: str, json: object = None) -> httpx.Response:
        target, home = httpx.URL(url), httpx.URL(self.url)
        # By hand: httpx would turn a redirected POST into a GET, and report its 200.
        for _ in range(_MOST_REDIRECTS):
            if (target.scheme, target.netloc) != (home.scheme, home.netloc):
                raise Refused(
                    f"GitHub pointed to {target.host}, another server. Check GITHUB_API_URL."
                )
            try:
                response = self._client.request(method, target, json=json)
            except httpx.HTTPError as error:
                if is_untrusted(error):
                    raise Refused(
                        f"the certificate of {target.host} is not trusted ({error}). {CA_FIX}"
                    ) from error
                raise TryAgain(
                    f"GitHub could not be reached ({type(error).__name__}: {error})"
                ) from error
            if not response.has_redirect_location:
                break
            target = target.join(response.headers["location"])
        if not response.is_success:
            raise _failure(response)
        return response

    def json(self, method: str, url: str, json: object = None) -> Any:
        return _parsed(self.request(method, url, json), dict)

    def pages(self, url: str) -> Iterator[dict[str, Any]]:
        for _ in range(_MOST_PAGES):
            response = self.request("GET", url)
            yield from _parsed(response, list)
            if not (url := response.links.get("next", {}).get("url", "")):
                return
        raise Refused(f"the list has over {_MOST_PAGES} pages.")


def _parsed(response: httpx.Response, kind: type) -> Any:
    with contextlib.suppress(ValueError):
        if isinstance(data := response.json(), kind):
            return data
    raise TryAgain(f"the reply from {response.url.host} is not GitHub's JSON")


def _failure(response: httpx.Response) -> Exception:
    status, headers = response.status_code, response.headers
    said = " ".join(response.text[:300].split())
    asked = f"{response.request.method} {address(response.request.url)}"
    what = f"GitHub answered {asked} with {status}: {said}"
    if status in (403, 429):
        if "retry-after" in headers:
            return TryAgain(what, whole_number(headers["retry-after"]))
        if headers.get("x-ratelimit-remaining") == "0":
            return TryAgain(what, whole_number(headers.get("x-ratelimit-reset")) - time.time() + 1)
        if status == 429 or "secondary rate limit" in response.text:
            return TryAgain(what, _SECONDARY_LIMIT_WAIT)
        return Forbidden(f"{what}. {_PERMISSION_FIX}")
    # A comment that was deleted since we listed it is created anew.
    if status >= 500 or (status == 404 and response.request.method == "PATCH"):
        return TryAgain(what)
    fixes = {
        401: "Check the github-token input.",
        404: "Check GITHUB_API_URL, and that the token can see this repository.",
    }
    return Refused(f"{what}. {fixes.get(status, 'The report is in the step summary.')}")


class PullRequest:
    max_bytes = 65_000

    def __init__(self, api: Api, number: int) -> None:
        self._api = api
        self._comments_url = f"{api.repository_url}/issues/{number}/comments"

    def comments(self) -> Iterator[Comment]:
        return map(_comment, self._api.pages(f"{self._comments_url}?per_page=100"))

    def create(self, body: str) -> Comment:
        return _comment(self._api.json("POST", self._comments_url, {"body": body}))

    def update(self, comment: int, body: str) -> Comment:
        url = f"{self._api.repository_url}/issues/comments/{comment}"
        return _comment(self._api.json("PATCH", url, {"body": body}))

    def own_name(self) -> str:
        return self._login

    @cached_property
    def _login(self) -> str:
        with contextlib.suppress(Forbidden):
            return str(self._api.json("GET", f"{self._api.url}/user").get("login"))
        # An App's token, which GITHUB_TOKEN is too, may ask only GraphQL who it is.
        with contextlib.suppress(Refused, LookupError, TypeError):
            url = f"{self._api.url.removesuffix('/v3')}/graphql"
            login = self._api.json("POST", url, {"query": "{ viewer { login } }"})["data"][
                "viewer"
            ]["login"]
            return f"{str(login).removesuffix('[bot]')}[bot]"
        return "github-actions[bot]"


def _comment(data: dict[str, Any]) -> Comment:
    author = (data.get("user") or {}).get("login", "")
    return Comment(
        whole_number(data.get("id")), data.get("body") or "", author, data.get("html_url", "")
    )
