"""What act needs to run our action with no network."""

import json

import yaml

from tests.support import tools
from tests.support.project import ROOT

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
WORKFLOW = ".github/workflows/multivon-report.yml"
# Stand-ins for actions/cache, which keep entries in a folder.
CACHE_STEPS = {
    "restore": 'for entry in "$STORE/$PREFIX"*; do cp -r "$entry/." "$FOLDER" || true; done',
    "save": 'if [ -d "$FOLDER" ]; then cp -r "$FOLDER" "$STORE/$KEY"; rm -r "$FOLDER"; fi',
}


def stand_in_actions(project):
    def composite(script):
        env = {
            "FOLDER": "${{ inputs.path }}",
            "KEY": "${{ inputs.key }}",
            "PREFIX": "${{ inputs.restore-keys }}",
        }
        steps = [{"shell": "bash", "env": env, "run": script}]
        inputs = {name: {} for name in ("path", "key", "restore-keys")}
        return json.dumps(
            {"name": "stand-in", "inputs": inputs, "runs": {"using": "composite", "steps": steps}}
        )

    project.write(
        {f"../cache/{name}/action.yml": composite(script) for name, script in CACHE_STEPS.items()}
    )
    project.write({"../setup-python/action.yml": composite("true"), "../store/empty": ""})
    uses = {step["uses"] for step in ACTION["runs"]["steps"] if "uses" in step}
    places = {
        "multivon-ai/multivon-report@main": tools.copy_of_our_checkout(project.scratch / "action")
    }
    for name, _, ref in (used.partition("@") for used in uses):
        places[f"actions/{name.split('/')[1]}@{ref}"] = project.scratch / name.split("/")[1]
    return [f"--local-repository={name}={place}" for name, place in places.items()]
