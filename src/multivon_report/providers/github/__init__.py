"""GitHub Actions."""

from collections.abc import Mapping

from multivon_report.core.provider import Provider
from multivon_report.core.settings import Settings
from multivon_report.providers.github.event import read_event
from multivon_report.providers.github.provider import GitHub


def connect(settings: Settings, env: Mapping[str, str]) -> Provider:
    return GitHub(settings, read_event(env), env)
