"""Checkouts and event files as GitHub's runner leaves them."""

import json


def event_env(scratch, name, payload, **more):
    path = scratch / "event.json"
    path.write_text(json.dumps({"repository": {"default_branch": "main"}, **payload}))
    return {"GITHUB_EVENT_NAME": name, "GITHUB_EVENT_PATH": str(path), **more}


def pull_request(head="0" * 40, base="0" * 40, **more):
    pull = {
        "number": 1,
        "head": {"sha": head, "ref": "feature"},
        "base": {"sha": base, "ref": "main"},
    }
    return {"number": 1, "pull_request": {**pull, **more}}


def merge_checkout(project, name="clone"):
    """A depth-1 clone of the test merge of `feature` into `main`, and the merge's event."""
    head = project.git("rev-parse", "feature")
    project.git("checkout", "--quiet", "-B", "test-merge", "main")
    project.git("merge", "--quiet", "--no-ff", "--no-edit", "feature")
    clone = project.clone("--depth=1", name=name)
    clone.git("checkout", "--quiet", "--detach")
    project.git("checkout", "--quiet", "feature")
    return clone, pull_request(head, project.base)
