"""GitLab CI."""

from collections.abc import Mapping

from multivon_report.core.errors import UserError
from multivon_report.core.provider import Provider
from multivon_report.core.settings import Settings
from multivon_report.providers.gitlab.provider import GitLab


def connect(settings: Settings, env: Mapping[str, str]) -> Provider:
    if not env.get("CI_PIPELINE_SOURCE"):
        raise UserError("CI_PIPELINE_SOURCE is not set. Outside GitLab CI, use --provider local.")
    return GitLab(settings, env)
