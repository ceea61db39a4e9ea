import hypothesis
import pytest

from tests.support.llm import Llm
from tests.support.project import Project

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def llm(project):
    with Llm().running() as stand_in:
        project.env |= stand_in.env
        yield stand_in
