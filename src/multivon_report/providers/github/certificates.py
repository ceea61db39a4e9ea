"""Trusting the private CA of an Enterprise server, wherever its runner already does."""

import contextlib
import ssl
from collections.abc import Mapping

import httpx

from multivon_report.providers.comments import Refused

# GitHub has the owners of such runners set it. Unlike SSL_CERT_FILE it adds to the public CAs.
_EXTRA = "NODE_EXTRA_CA_CERTS"
CA_FIX = (
    "If the server has a private CA, add it to the runner's system certificates, or set "
    f"{_EXTRA} to its PEM file."
)


def authorities(env: Mapping[str, str]) -> ssl.SSLContext:
    try:
        context = httpx.create_ssl_context()
        context.load_default_certs()
    except OSError as error:
        raise Refused(f"SSL_CERT_FILE names no readable PEM file ({error}). Mend it.") from error
    # Node carries on too, as when the file is not mounted in the job's container.
    with contextlib.suppress(OSError):
        if extra := env.get(_EXTRA):
            context.load_verify_locations(extra)
    return context


def is_untrusted(error: BaseException | None) -> bool:
    while error and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error is not None
