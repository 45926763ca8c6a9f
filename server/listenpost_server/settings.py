"""The server's settings. Each can also be given as an environment variable, such as LISTENPOST_PORT."""

import ipaddress
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationError, ValidationInfo, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict
from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from listenpost_proto.errors import ListenpostError, explain
from listenpost_proto.joining import Address

LOOPBACK = "127.0.0.1"
MOSQUITTO_PORT = 8883
_PREFIX = "LISTENPOST_"
_LOGIN = ("username", "password", "host")
# For each setting that is a URL: the schemes that it may have, the parts that it must have, and an example.
_URLS: dict[str, tuple[tuple[str, ...], tuple[str, ...], str]] = {
    "database_url": (("postgresql", "postgres", "sqlite"), (), "postgresql://user:password@host/name"),
    "storage_url": (("s3", "s3+http"), (*_LOGIN, "database"), "s3://key:secret@host/bucket"),
    "broker_url": (("mqtts",), _LOGIN, "mqtts://admin:password@host:8883"),
    "smtp_url": (("smtp", "smtps", "smtp+plain"), ("host",), "smtp://user:password@host:587"),
}


class Settings(BaseSettings):
    """Those that hold secrets have `repr=False`."""

    model_config = SettingsConfigDict(
        env_prefix=_PREFIX, env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    data: Path = Path("listenpost-data")
    # The name or address at which people and devices reach the server.
    host: str = LOOPBACK
    port: int = Field(default=8400, ge=1, le=65534)
    broker_port: int | None = Field(default=None, ge=1, le=65535)
    # TLS even on loopback. Any other host always has it.
    tls: bool = False
    # For the pages, in place of the study's own: a PEM chain and its key.
    certificate: Path | None = None
    certificate_key: Path | None = None
    # The address or network of a reverse proxy that serves https://host:proxy_port and passes it on.
    proxy: str | None = None
    proxy_port: int = Field(default=443, ge=1, le=65535)

    database_url: str | None = Field(default=None, repr=False)
    storage_url: str | None = Field(default=None, repr=False)
    broker_url: str | None = Field(default=None, repr=False)
    # For local copies of files in S3 storage.
    cache_mb: int = Field(default=2000, ge=1)
    ingest_workers: int = Field(default=1, ge=1, le=32)
    job_workers: int = Field(default=1, ge=1, le=32)

    smtp_url: str | None = Field(default=None, repr=False)
    mail_from: str | None = None

    # Folders that may hold archives, separated as in PATH.
    archive_roots: str = ""
    # None keeps every clip for ever.
    keep_clips_days: int | None = Field(default=None, ge=1, le=36500)
    metrics_token: str | None = Field(default=None, min_length=16, repr=False)
    log_format: Literal["text", "json"] = "text"

    @field_validator(*_URLS)
    @classmethod
    def _check_url(cls, text: str | None, info: ValidationInfo) -> str | None:
        schemes, parts, example = _URLS[info.field_name or ""]
        if text is None:
            return None
        # The rest of the password would be taken for the host, and be shown in errors.
        if text.count("@") > 1:
            raise ValueError("write an @ in the name or password as %40")
        try:
            url = make_url(text)
        except ArgumentError, ValueError:
            raise ValueError(f"it must look like {example}") from None
        # The database's driver is ours to choose, whichever is named.
        scheme = url.get_backend_name() if info.field_name == "database_url" else url.drivername
        if scheme not in schemes or not all(getattr(url, part) for part in parts):
            raise ValueError(f"it must look like {example}")
        return text

    @field_validator("host")
    @classmethod
    def _check_host(cls, host: str) -> str:
        # It goes into join strings.
        with suppress(ValidationError):
            if host != "0.0.0.0":
                return Address(host=host, port=1).host
        raise ValueError("give the name or IPv4 address that others use, such as birds.example.org")

    @field_validator("proxy")
    @classmethod
    def _check_proxy(cls, proxy: str | None) -> str | None:
        if proxy and not ipaddress.IPv4Network(proxy).is_private:
            raise ValueError("pages reach the proxy unencrypted, so it must be on a private network")
        return proxy

    @model_validator(mode="after")
    def _check_certificate(self) -> Self:
        if (self.certificate is None) != (self.certificate_key is None):
            raise ValueError("Give both --certificate and --certificate-key, or neither.")
        if self.certificate and self.proxy:
            raise ValueError("Behind a proxy, give the certificate to the proxy.")
        return self

    @property
    def is_local(self) -> bool:
        return self.host in (LOOPBACK, "localhost")

    @property
    def uses_tls(self) -> bool:
        """Whether people and devices connect with TLS, be it to the server itself or to a proxy."""
        return bool(self.tls or not self.is_local or self.proxy or self.certificate)

    @property
    def bind_address(self) -> str:
        return LOOPBACK if self.is_local else "0.0.0.0"

    @property
    def pages_address(self) -> str:
        """A proxy on this machine is the only one that needs to reach them."""
        return LOOPBACK if self.proxy and ipaddress.IPv4Network(self.proxy).is_loopback else self.bind_address

    @property
    def mqtt_port(self) -> int:
        """The port that devices are told."""
        if self.broker_url:
            return self.broker_port or make_url(self.broker_url).port or MOSQUITTO_PORT
        return self.broker_port or self.port + 1

    @property
    def broker_uses_tls(self) -> bool:
        return self.uses_tls or self.broker_url is not None

    @property
    def public_port(self) -> int:
        """Where people, and devices that join, reach the pages."""
        return self.proxy_port if self.proxy else self.port

    @property
    def url(self) -> str:
        address = f"https://{self.host}" if self.uses_tls else f"http://{self.host}"
        return address if self.uses_tls and self.public_port == 443 else f"{address}:{self.public_port}"

    @property
    def archive_folders(self) -> list[Path]:
        return [Path(text) for text in self.archive_roots.split(os.pathsep) if text.strip()]

    @property
    def secrets(self) -> tuple[str, ...]:
        """What must reach no log and no page. Blanking a short one would garble the text, and so tell it."""
        urls = [make_url(text) for name in _URLS if (text := getattr(self, name))]
        found = [self.metrics_token, *(url.password or str(url.query.get("password", "")) for url in urls)]
        return tuple(secret for secret in found if secret and len(secret) >= 8)

    def environment(self) -> dict[str, str]:
        """The variables that give another process these settings."""
        given = self.model_dump(exclude_none=True)
        return {_PREFIX + name.upper(): str(value) for name, value in given.items()}


def read_settings(**options: Any) -> Settings:
    """A command's options that are not None, and for the rest the environment."""
    try:
        return Settings(**{name: value for name, value in options.items() if value is not None})
    except ValidationError as error:
        raise ListenpostError(explain(error)) from None


def without_secrets(url: str) -> str:
    """For pages and messages."""
    parts = make_url(url)
    return str(URL.create(parts.drivername, host=parts.host, port=parts.port, database=parts.database))
