"""GitLab CI."""

from collections.abc import Mapping

from multivon_report.core.model.errors import UserError
from multivon_report.core.model.settings import Settings
from multivon_report.providers.gitlab.provider import GitLab
from multivon_report.providers.provider import Provider


def connect(settings: Settings, env: Mapping[str, str]) -> Provider:
    if not env.get("CI_PIPELINE_SOURCE"):
        raise UserError("CI_PIPELINE_SOURCE is not set. Outside GitLab CI, use --provider local.")
    return GitLab(settings, env)
