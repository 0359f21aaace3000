"""Who may talk to the service: this machine or a holder of the token, and never another site's page."""

import ipaddress
import secrets
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

_OPEN = {"/", "/page.js", "/page.css", "/health"}
"""These hold no data from the plant, and need no token. The page asks for it."""
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
        "frame-ancestors 'none'; form-action 'none'; base-uri 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Guard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self.app, self.token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (refusal := self._refusal(Headers(scope=scope), scope["path"])):
            headers = HEADERS | ({"WWW-Authenticate": "Bearer"} if refusal[0] == 401 else {})
            await JSONResponse({"error": refusal[1]}, refusal[0], headers)(scope, receive, send)
        else:
            await self.app(scope, receive, send)

    def _refusal(self, headers: Headers, path: str) -> tuple[int, str] | None:
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site") and path != "/"  # a link may lead here
        if foreign or (origin is not None and origin.lower().partition("://")[2] != host):
            return 403, "Another site's page may not use this service."
        if not self.token:
            # Another site can point its own name at this machine, and would then count as the same origin.
            return None if _names_this_machine(host) else (403, "Use 127.0.0.1 or localhost, or set a token.")
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if path in _OPEN or (
            scheme.lower() == "bearer" and secrets.compare_digest(given.encode(), self.token.encode())
        ):
            return None
        return 401, "This needs the token, in the header Authorization: Bearer TOKEN."


def _names_this_machine(host: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        return False
