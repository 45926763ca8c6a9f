"""The server's settings. Each can also be given as an environment variable, such as LISTENPOST_PORT."""

from pathlib import Path

from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict

LOOPBACK = "127.0.0.1"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="LISTENPOST_", frozen=True)

    data: Path = Path("listenpost-data")
    # The name or address at which people and devices reach the server.
    host: str = LOOPBACK
    port: int = Field(default=8400, ge=1, le=65534)
    broker_port: int | None = Field(default=None, ge=1, le=65535)
    # TLS even on loopback. Any other host always has it.
    tls: bool = False
    database_url: str | None = None

    @property
    def is_local(self) -> bool:
        return self.host in (LOOPBACK, "localhost")

    @property
    def uses_tls(self) -> bool:
        return self.tls or not self.is_local

    @property
    def bind_address(self) -> str:
        return LOOPBACK if self.is_local else "0.0.0.0"

    @property
    def mqtt_port(self) -> int:
        return self.broker_port or self.port + 1

    @property
    def url(self) -> str:
        return f"{'https' if self.uses_tls else 'http'}://{self.host}:{self.port}"
