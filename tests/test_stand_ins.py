"""The forges' stand-ins, checked against descriptions and recordings of the real ones."""

import json

import pytest
from openapi_schema_validator import OAS30Validator

from tests import test_cassettes
from tests.support import forges
from tests.support.tools import TOOLS, need, shared


def shape(value):
    return {k: shape(v) for k, v in value.items()} if isinstance(value, dict) else type(value)


def sample(name):
    return json.loads(shared(f"samples/{name}.json").read_text())["body"]


def test_githubs_replies_fit_its_openapi_description():
    path = TOOLS / "api.github.com.json"
    need(path.exists(), "GitHub's OpenAPI description")
    components = json.loads(path.read_text())["components"]

    def validator(name):
        return OAS30Validator({"$ref": f"#/components/schemas/{name}", "components": components})

    validator("issue-comment").validate(forges.GitHub().add("text"))
    validator("basic-error").validate(forges.GitHub.FORBIDDEN.body)
    validator("validation-error").validate(test_cassettes.TOO_LONG)
    assert not validator("issue-comment").is_valid({"id": 1, "body": "text"})


@pytest.mark.parametrize(
    ("forge", "name"),
    [(forges.GitHub, "github-comment-create-201"), (forges.GitLab, "gitlab-note-create-201")],
)
def test_comments_have_the_shape_of_recorded_ones(forge, name):
    assert shape(forge().add("text")) == shape(sample(name))


def test_gitlabs_user_and_error_have_the_shape_of_recorded_ones():
    assert shape({**forges.GitLab().user(1), "bot": True}) == shape(sample("gitlab-user-200"))
    assert test_cassettes.SCENARIOS["gitlab-401"][0][1].body == sample("gitlab-error-401")
