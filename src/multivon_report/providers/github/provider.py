"""The change from the event; the Report as a comment, a summary, annotations and outputs."""

import base64
import contextlib
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import urlencode

from attrs import evolve, field, frozen

from multivon_report.core.git.repository import Repo
from multivon_report.core.model.change import Change
from multivon_report.core.model.report import Report, Verdict
from multivon_report.core.model.settings import Settings
from multivon_report.core.redaction.masking import learn_secrets
from multivon_report.core.render.console import say, warn
from multivon_report.core.render.escaping import log_text
from multivon_report.core.store.files import append_text
from multivon_report.providers import ci
from multivon_report.providers.comments import Refused, Thread, post_report, with_retries
from multivon_report.providers.github.api import Api, PullRequest
from multivon_report.providers.github.certificates import authorities
from multivon_report.providers.github.event import Event
from multivon_report.providers.step_summary import append_step_summary

_LEVELS = {Verdict.PASS: "notice", Verdict.FIX_THEN_MERGE: "warning"}


@frozen
class GitHub:
    settings: Settings
    event: Event
    env: Mapping[str, str] = field(repr=False)

    @property
    def _token(self) -> str:
        return ci.read_token(self.env, "MULTIVON_GITHUB_TOKEN", "GITHUB_TOKEN")

    def change(self, repo: Repo | None) -> Change:
        config = self._fetch_config(repo) if repo else {}
        repo = evolve(repo, fetch_config=config) if repo else None
        change = self.event.change(repo, baseline_named=bool(self.settings.baseline))
        merging = change.on_default_branch and change.base_commit
        labels = self._merged_labels() if merging else self._labels()
        return evolve(change, fetch_config=config, labels=labels, no_secrets=self.event.no_secrets)

    def _fetch_config(self, repo: Repo) -> dict[str, str]:
        """For a checkout made with `persist-credentials: false`."""
        server = self.env.get("GITHUB_SERVER_URL", "").rstrip("/")
        if not (server and self._token) or repo.ask(
            "config", "--get-regexp", r"^http\..*extraheader"
        ):
            return {}
        basic = base64.b64encode(f"x-access-token:{self._token}".encode()).decode()
        learn_secrets([basic])
        return {f"http.{server}/.extraheader": f"AUTHORIZATION: basic {basic}"}

    def _labels(self) -> tuple[str, ...]:
        """As they are now: a rerun replays the old payload, and a merge queue's has none."""
        labels = self.event.get("pull_request", "labels") or []
        queued = re.search(r"/pr-(\d+)-[0-9a-f]+$", self.event.get("merge_group", "head_ref") or "")
        number = int(queued[1]) if queued else self.event.pull_number
        if self.settings.accept_label and number:
            with contextlib.suppress(Refused), self._api() as api:
                pull = with_retries(lambda: api.json("GET", f"{api.repository_url}/pulls/{number}"))
                labels = pull.get("labels") or []
        return tuple(label["name"] for label in labels)

    def _merged_labels(self) -> tuple[str, ...]:
        """What a pull request's label let through must not fail the default branch after it."""
        if self.settings.accept_label:
            with contextlib.suppress(Refused), self._api() as api:
                url = f"{api.repository_url}/commits/{self.event.sha}/pulls"
                merged = [p for p in with_retries(lambda: list(api.pages(url))) if p["merged_at"]]
                return tuple(label["name"] for pull in merged for label in pull["labels"])
        return ()

    @contextlib.contextmanager
    def _api(self) -> Iterator[Api]:
        token = ci.check_token(self._token, "there is no token. Set MULTIVON_GITHUB_TOKEN.")
        url, repository = self.env.get("GITHUB_API_URL"), self.env.get("GITHUB_REPOSITORY")
        if not (url and repository):
            raise Refused("GITHUB_API_URL or GITHUB_REPOSITORY is not set.")
        with contextlib.closing(Api(url, repository, token, authorities(self.env))) as api:
            yield api

    def publish(self, report: Report) -> None:
        append_step_summary(report, self.env)
        _annotate(report)
        env = self.env
        link = f"{env.get('GITHUB_SERVER_URL')}/{env.get('GITHUB_REPOSITORY')}/actions/runs/"
        rest = f"[the run's summary]({link}{env.get('GITHUB_RUN_ID')})"
        run = ci.whole_number(self.event.get("workflow_run", "id") or env.get("GITHUB_RUN_ID"))
        with contextlib.ExitStack() as stack:
            url = post_report(
                lambda: self._thread(stack), report, self.settings.comment_mode, run, rest
            )
        if path := env.get("GITHUB_OUTPUT"):
            try:
                append_text(
                    Path(path), "".join(f"{k}={v}\n" for k, v in ci.outputs(report, url).items())
                )
            except OSError as error:
                warn(f"Cannot write the outputs to {path}: {error.strerror}.")

    def _thread(self, stack: contextlib.ExitStack) -> Thread | None:
        if not (
            self.event.pull_number or self.event.get("workflow_run", "event") == "pull_request"
        ):
            return None
        api = stack.enter_context(self._api())
        number = self.event.pull_number or self._pull_of_earlier_run(api)
        return PullRequest(api, number) if number else None

    def _pull_of_earlier_run(self, api: Api) -> int:
        """From the event alone, since anything in the Report may be forged."""
        owner = self.event.get("workflow_run", "head_repository", "owner", "login")
        head = f"{owner}:{self.event.get('workflow_run', 'head_branch')}"
        query = urlencode({"state": "open", "head": head, "per_page": 100})
        for pull in api.pages(f"{api.repository_url}/pulls?{query}"):
            if pull["head"]["sha"] == self.event.get("workflow_run", "head_sha"):
                return ci.whole_number(pull["number"])
        say("No open pull request is at that run's commit any more, so nothing is posted.")
        return 0


def _annotate(report: Report) -> None:
    def escaped(text: str, also: str = "") -> str:
        return re.sub(f"[%\r\n{also}]", lambda match: f"%{ord(match[0]):02X}", log_text(text))

    for rule in report.rules[:10]:
        title = escaped(f"{rule.verdict}: {rule.rule}", also=":,")
        print(f"::{_LEVELS.get(rule.verdict, 'error')} title={title}::{escaped(rule.detail)}")
