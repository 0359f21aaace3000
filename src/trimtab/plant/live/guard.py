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
    def __init__(self, app: ASGIApp, token: str | None, secret: str | None) -> None:
        """A `token` guards all of the plant's data. With none, the `secret` still guards the model."""
        self.app, self.token, self.secret = app, token, token or secret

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
        # Another site can point its own name at this machine, and would then count as the same origin.
        if not self.token and not _names_this_machine(host):
            return 403, "Use 127.0.0.1 or localhost, or set a token."
        if path in _OPEN or not (self.token or path.startswith("/model")):
            return None
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if self.secret and scheme.lower() == "bearer" and secrets.compare_digest(given.encode(), self.secret.encode()):
            return None
        if self.token:
            return 401, "This needs the token, in the header Authorization: Bearer TOKEN."
        return 401, "Changing the model needs the secret whose file `plant serve` named when it started."


def _names_this_machine(host: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        return False
