"""What act needs to run our action with no network."""

import json
import re

import yaml

from tests.support import tools
from tests.support.project import ROOT

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
WORKFLOW = ".github/workflows/multivon-report.yml"
OUR_ACTION = "YOUR-ORG/multivon-report@COMMIT"
# Stand-ins for actions/cache, which keep entries in a folder.
CACHE_STEPS = {
    "restore": """for entry in "$STORE/$KEY"* "$STORE/$PREFIX"*; do
        if [ -d "$entry" ]; then cp -r "$entry/." "$FOLDER"; break; fi; done""",
    "save": 'mkdir -p "$FOLDER"; mv "$FOLDER" "$STORE/$KEY"',
}
# And for the artifact actions. A pattern gives each artifact a folder of its own, as on GitHub.
ARTIFACT_STEPS = {
    "upload-artifact": """to=$STORE/artifacts/$GITHUB_RUN_ID/$NAME; mkdir -p "$to"
        if [ -d "$FOLDER" ]; then cp -r "$FOLDER/." "$to"; else cp "$FOLDER" "$to"; fi""",
    "download-artifact": """from=$STORE/artifacts/${RUN:-$GITHUB_RUN_ID}; mkdir -p "$FOLDER"
        if [ -n "$NAME" ]; then cp -r "$from/$NAME/." "$FOLDER"
        else cp -r "$from"/$PATTERN "$FOLDER"; fi""",
}
_INPUTS = {
    "FOLDER": "path",
    "KEY": "key",
    "PREFIX": "restore-keys",
    "NAME": "name",
    "PATTERN": "pattern",
    "RUN": "run-id",
}


def composite(script):
    env = {variable: f"${{{{ inputs.{name} }}}}" for variable, name in _INPUTS.items()}
    runs = {"using": "composite", "steps": [{"shell": "bash", "env": env, "run": script}]}
    inputs = {name: {} for name in _INPUTS.values()}
    return json.dumps({"name": "stand-in", "inputs": inputs, "runs": runs})


def stand_in_actions(project):
    project.write(
        {f"../cache/{name}/action.yml": composite(script) for name, script in CACHE_STEPS.items()}
    )
    project.write({"../setup-python/action.yml": composite("true"), "../store/empty": ""})
    uses = {step["uses"] for step in ACTION["runs"]["steps"] if "uses" in step}
    ours = tools.copy_of_our_checkout(project.scratch / "action")
    places = {OUR_ACTION: ours}
    for name, _, ref in (used.partition("@") for used in uses):
        places[f"actions/{name.split('/')[1]}@{ref}"] = project.scratch / name.split("/")[1]
    return [f"--local-repository={name}={place}" for name, place in places.items()]


def stand_in_artifacts(project, workflows):
    """For the artifact actions that this text uses."""
    project.write({f"../{name}/action.yml": composite(s) for name, s in ARTIFACT_STEPS.items()})
    used = set(re.findall(r"(actions/(\w+-artifact)@\w+)", workflows))
    return [f"--local-repository={name}={project.scratch / folder}" for name, folder in used]
