"""Runs the configuration that `init` wrote, under act or gitlab-ci-local, with no network."""

import itertools
import json
import re
import sys

from tests.support import events, forges, tools
from tests.support.act import stand_in_actions
from tests.support.project import ROOT

SOURCE = "YOUR-ORG/multivon-report@COMMIT"
_IGNORED = ".venv\n.gitlab-ci-local\n/multivon-report/\n__pycache__\n"


def _bare_python(project):
    """Stands in for a runner's or an image's Python: it has pip, and nothing of ours."""
    project.sh(sys.executable, "-m", "venv", project.scratch / "image")
    folders = [project.scratch / "image" / "bin", tools.TOOLS / "conda" / "bin", "/usr/bin", "/bin"]
    return ":".join(map(str, folders))


class GitHubRunner:
    source = SOURCE

    def __init__(self, project, server, host_env=None):
        self.project, self.server, self._numbers = project, server, itertools.count(1)
        self._options = [
            *stand_in_actions(project),
            f"--local-repository={SOURCE}={project.scratch / 'action'}",
            *("--no-cache-server", "--action-offline-mode", "-P", "ubuntu-latest=-self-hosted"),
            *("-s", f"GITHUB_TOKEN={forges.TOKEN}", "-s", "OPENAI_API_KEY=sk-stand-in-secret"),
        ]
        self._env = tools.offline_pip() | (host_env or {})
        self._env |= {
            "PATH": _bare_python(project),
            "ACT_DISABLE_VERSION_CHECK": "1",
            "STORE": str(project.scratch / "store"),
        }

    def start(self):
        self.project.start({".gitignore": _IGNORED})

    def push(self, change):
        project, number = self.project, next(self._numbers)
        project.commit(change)
        clone, event = events.merge_checkout(project, f"clone{number}")
        # act passes its environment on, and the keys must come from the workflow's secrets.
        clone.env = {name: value for name, value in clone.env.items() if "API_KEY" not in name}
        path = events.event_env(project.scratch, "pull_request", event)["GITHUB_EVENT_PATH"]
        env = {name: value for name, value in self.server.env.items() if "TOKEN" not in name}
        flags = [f"--env={k}={value}" for k, value in (env | {"GITHUB_RUN_ID": number}).items()]
        command = [tools.program("act"), "pull_request", "-e", path, *self._options, *flags]
        return clone.sh(*command, env=self._env, check=False)


class GitLabRunner:
    def __init__(self, project, server, host_env=None):
        self.project, self.server, self._numbers = project, server, itertools.count(1)
        self.copy = tools.copy_of_our_checkout(project.scratch / "hosted" / "multivon-report.git")
        for command in (["init"], ["add", "--all"], ["commit", "--message=copy"]):
            project.sh("git", *command, cwd=self.copy)
        (self.copy.parent / "multivon-report").symlink_to(self.copy)
        commit = project.sh("git", "rev-parse", "HEAD", cwd=self.copy).stdout.strip()
        self.source = f"YOUR-ORG/multivon-report@{commit}"
        hosted = f"url.{self.copy.parent.as_uri()}/.insteadOf"
        project.git("config", "--global", hosted, "https://github.com/YOUR-ORG/")
        self._env = tools.offline_pip() | (host_env or {}) | {"PATH": _bare_python(project)}

    def start(self):
        """Commits the project. A remote include needs the network, so it becomes a local one."""
        project = self.project
        for path in project.root.glob(".gitlab*/*.yml"), project.root.glob(".gitlab-ci.yml"):
            for file in path:
                file.write_text(re.sub("remote: .*", "local: template.yml", file.read_text()))
        template = (ROOT / ".gitlab-ci-template.yml").read_bytes()
        project.start({"template.yml": template, ".gitignore": _IGNORED})
        project.git("remote", "add", "origin", f"{self.server.url}/acme/shop.git")
        project.git("update-ref", "refs/remotes/origin/main", "main")
        project.git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/main")

    def push(self, change):
        self.project.commit(change)
        return self.run(self.server.branch_env)

    def jobs(self, variables):
        """Those that the pipeline would have."""
        done = self.run(variables, "--list-json")
        assert done.returncode == 0, done.stdout + done.stderr
        return {job["name"] for job in json.loads(done.stdout) if job["when"] != "never"}

    def run(self, variables, *options):
        variables = {"CI_COMMIT_BRANCH": "", **variables, "CI_PIPELINE_ID": next(self._numbers)}
        flags = ["--no-color", "--force-shell-executor", "--shell-isolation", *options]
        flags += [f"--variable={name}={value}" for name, value in variables.items()]
        env = self._env | {"GCL_IGNORE_PREDEFINED_VARS": ",".join(variables)}
        return self.project.sh(tools.program("gitlab-ci-local"), *flags, env=env, check=False)
