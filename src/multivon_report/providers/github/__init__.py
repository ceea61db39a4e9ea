"""GitHub Actions."""

from collections.abc import Mapping

from multivon_report.core.model.settings import Settings
from multivon_report.providers.github.event import read_event
from multivon_report.providers.github.provider import GitHub
from multivon_report.providers.provider import Provider


def connect(settings: Settings, env: Mapping[str, str]) -> Provider:
    return GitHub(settings, read_event(env), env)
