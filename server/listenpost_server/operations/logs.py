"""The log of every process of the server, on standard error: lines for people, or one JSON object a line."""

import json
import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

_URL_PASSWORD = re.compile(r"(://[^\s:/@]*:)[^\s@]+@")
_USUAL_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}


@dataclass(frozen=True)
class LogStyle:
    is_json: bool = False
    # Blanked wherever they turn up, since libraries' errors quote what they were given.
    secrets: tuple[str, ...] = ()


class LogFormatter(logging.Formatter):
    def __init__(self, style: LogStyle) -> None:
        super().__init__("%(asctime)s %(levelname)s %(message)s")
        self.log_style = style

    def format(self, record: logging.LogRecord) -> str:
        secrets = self.log_style.secrets
        if not self.log_style.is_json:
            return blanked(super().format(record), secrets)
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "process": "server" if record.processName == "MainProcess" else record.processName,
            "logger": record.name,
            "message": record.getMessage(),
            # What a caller gave as `extra`.
            **{name: value for name, value in vars(record).items() if name not in _USUAL_FIELDS},
        }
        if record.exc_info:
            fields["traceback"] = self.formatException(record.exc_info)
        return json.dumps(
            {
                name: value if isinstance(value, int | float | None) else blanked(str(value), secrets)
                for name, value in fields.items()
            }
        )


def start_logging(style: LogStyle) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(LogFormatter(style))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for package in ("listenpost_edge", "listenpost_server"):
        logging.getLogger(package).setLevel(logging.INFO)


def current_style() -> LogStyle:
    formatters = (handler.formatter for handler in logging.root.handlers)
    return next((one.log_style for one in formatters if isinstance(one, LogFormatter)), LogStyle())


def blanked(text: str, secrets: Iterable[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, "***")
    return _URL_PASSWORD.sub(r"\1***@", text)
