"""The certificate of the pages: the study's own, one that was given, or a proxy's."""

import logging
import ssl
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes

from listenpost_proto.errors import ListenpostError

from ..study import Study

log = logging.getLogger(__name__)


def pages_context(study: Study) -> ssl.SSLContext:
    """Each new connection gets the certificate that is on disk by then, so a renewal needs no restart."""
    loaded = _stamps(study), _load(*_files(study))

    def choose(connection: ssl.SSLObject | ssl.SSLSocket, name: str | None, first: ssl.SSLContext) -> None:
        nonlocal loaded
        stamps, context = loaded
        try:
            if (stamps := _stamps(study)) != loaded[0]:
                context = _load(*_files(study))
        except (ListenpostError, OSError) as error:
            # Perhaps only one of the two files has been written so far.
            log.warning("Keeping the earlier certificate. %s", error)
        loaded, connection.context = (stamps, context), context

    loaded[1].sni_callback = choose
    return loaded[1]


def pages_certificate(study: Study) -> x509.Certificate | None:
    """None without TLS, and behind a proxy."""
    if not study.settings.uses_tls or study.settings.proxy:
        return None
    return x509.load_pem_x509_certificates(_files(study)[0].read_bytes())[0]


def pages_fingerprint(study: Study) -> str | None:
    """What a joining device can know the pages by, beside a public authority's word."""
    if (certificate := pages_certificate(study)) is None:
        return None
    is_given = study.settings.certificate is not None
    return certificate.fingerprint(hashes.SHA256()).hex() if is_given else study.keys.fingerprint


def _files(study: Study) -> tuple[Path, Path]:
    settings, keys = study.settings, study.keys
    return (
        settings.certificate or keys.certificate_file,
        settings.certificate_key or keys.certificate_key_file,
    )


def _stamps(study: Study) -> list[int | None]:
    study.keys.renew_if_due(study.settings.host)
    return [path.stat().st_mtime_ns if path.exists() else None for path in _files(study)]


def _load(certificate: Path, key: Path) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        # With no password given, OpenSSL would wait for one to be typed.
        context.load_cert_chain(certificate, key, password="")
    except OSError as error:
        cause = error.strerror
        if isinstance(error, ssl.SSLError):
            cause = "they must be a certificate and its own key, in PEM and with no password"
        raise ListenpostError(f"Cannot use {certificate} with {key}: {cause}.") from None
    return context
