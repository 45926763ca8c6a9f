"""What holds for every request: a true address, size limits, no posts from other sites, and safe headers."""

import ipaddress
import shutil
import time
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .. import metrics
from ..settings import LOOPBACK, Settings

MAX_FORM_BYTES = 64 * 1024
MAX_UPLOAD_BYTES = 8 * 2**30
# An upload may not take the room that the database needs.
_SPARE_BYTES = 200 * 10**6
# Prometheus and health checks come from beside the proxy, not through it.
_FOR_MONITORING = ("/metrics", "/health", "/ready")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob:; media-src 'self' blob:; object-src 'none'; "
        "frame-ancestors 'none'; form-action 'self'; base-uri 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-cache, private",
}


class Guard:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in _HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        began, settings = time.perf_counter(), scope["app"].state.study.settings
        refusal = _through_proxy(scope, settings.proxy) if settings.proxy else None
        await (refusal or _refusal(scope, settings) or self._app)(scope, receive, send_with_headers)
        route = getattr(scope.get("route"), "path", "other")
        metrics.REQUESTS.labels(route).observe(time.perf_counter() - began)


def _through_proxy(scope: Scope, proxy: str) -> JSONResponse | None:
    """Puts the client's address in place of the proxy's. The port has no TLS, so others are refused."""
    peer = scope["client"][0]
    if ipaddress.ip_address(peer) not in ipaddress.ip_network(proxy):
        is_allowed = peer == LOOPBACK or scope["path"] in _FOR_MONITORING
        return None if is_allowed else _refuse(403, "Use the server's public address.")
    if forwarded := Headers(scope=scope).getlist("x-forwarded-for"):
        # The proxy wrote the last. Any before it are the client's own word.
        scope["client"], scope["scheme"] = (forwarded[-1].rpartition(",")[2].strip(), 0), "https"
    return None


def _refusal(scope: Scope, settings: Settings) -> JSONResponse | None:
    headers = Headers(scope=scope)
    if "\0" in scope["path"] or b"%00" in scope["query_string"]:
        return _refuse(400, "The address holds a NUL character.")
    if scope["method"] in ("GET", "HEAD"):
        return None
    if _is_from_elsewhere(headers):
        return _refuse(403, "Requests from other sites are refused.")
    if "transfer-encoding" in headers:
        return _refuse(411, "The request must state its length.")
    # Only uploads use PUT, and they check the login before they read anything.
    limit = MAX_UPLOAD_BYTES if scope["method"] == "PUT" else MAX_FORM_BYTES
    size = int(headers.get("content-length", 0))
    if size > limit:
        return _refuse(413, f"That is larger than the limit of {limit:,} bytes.")
    # It is written once as it arrives, and once more into storage.
    if size > MAX_FORM_BYTES and 2 * size + _SPARE_BYTES > shutil.disk_usage(settings.data).free:
        return _refuse(507, "The server's disk has no room for that.")
    return None


def _is_from_elsewhere(headers: Headers) -> bool:
    """Browsers name the page that a request comes from; programs do not, and have no cookie to abuse."""
    if headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
        return True
    if (page := headers.get("origin") or headers.get("referer")) is None:
        return False
    try:
        return urlsplit(page).netloc != headers.get("host")
    except ValueError:
        return True


def _refuse(status: int, message: str) -> JSONResponse:
    return JSONResponse({"detail": message}, status)
