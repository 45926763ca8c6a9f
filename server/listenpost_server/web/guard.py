"""What holds for every request: size limits, no posts from other sites, and safe headers."""

import time
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .. import metrics

MAX_FORM_BYTES = 64 * 1024
MAX_UPLOAD_BYTES = 8 * 2**30
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob:; media-src 'self' blob:; "
        "frame-ancestors 'none'; form-action 'self'; base-uri 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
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

        began = time.perf_counter()
        await (_refusal(scope) or self._app)(scope, receive, send_with_headers)
        route = getattr(scope.get("route"), "path", "other")
        metrics.REQUESTS.labels(route).observe(time.perf_counter() - began)


def _refusal(scope: Scope) -> JSONResponse | None:
    headers = Headers(scope=scope)
    if "\0" in scope["path"] or b"%00" in scope["query_string"]:
        return JSONResponse({"detail": "The address holds a NUL character."}, 400)
    if scope["method"] in ("GET", "HEAD"):
        return None
    # Browsers name the page that a request comes from; programs do not, and have no cookie to abuse.
    if "origin" in headers and urlsplit(headers["origin"]).netloc != headers.get("host"):
        return JSONResponse({"detail": "Requests from other sites are refused."}, 403)
    if "transfer-encoding" in headers:
        return JSONResponse({"detail": "The request must state its length."}, 411)
    # Only uploads use PUT, and they check the login before they read anything.
    limit = MAX_UPLOAD_BYTES if scope["method"] == "PUT" else MAX_FORM_BYTES
    if int(headers.get("content-length", 0)) > limit:
        return JSONResponse({"detail": f"That is larger than the limit of {limit:,} bytes."}, 413)
    return None
