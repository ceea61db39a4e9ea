"""Which provider to use."""

from collections.abc import Mapping
from importlib import import_module

from multivon_report.core.model.settings import ProviderName, Settings
from multivon_report.providers.provider import Provider


def detect(env: Mapping[str, str]) -> ProviderName:
    if env.get("GITHUB_ACTIONS") == "true":
        return ProviderName.GITHUB
    if env.get("GITLAB_CI") == "true":
        return ProviderName.GITLAB
    return ProviderName.LOCAL


def open_provider(settings: Settings, env: Mapping[str, str]) -> Provider:
    # Imported on demand, so that a local run loads no forge client.
    package = import_module(f"multivon_report.providers.{settings.provider or detect(env)}")
    provider: Provider = package.connect(settings, env)
    return provider
