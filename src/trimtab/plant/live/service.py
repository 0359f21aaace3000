"""The console over HTTP. Every route runs on the event loop, so the console sees one call at a time."""

import asyncio
import math
from codecs import BOM_UTF8
from collections.abc import Awaitable, Callable
from importlib.resources import files
from typing import Annotated, Any

from fastapi import FastAPI, Request, Response
from pydantic import Field, StrictBool, StrictFloat, StrictInt, StrictStr, TypeAdapter, ValidationError
from pydantic_core import from_json, to_json
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from trimtab.files import limits
from trimtab.files.errors import InputError
from trimtab.files.settings import Settings, check_settings
from trimtab.files.text import fold
from trimtab.plant.live.console import ConflictError, Console
from trimtab.plant.live.deployment import Deployed
from trimtab.plant.live.display import state
from trimtab.plant.live.guard import HEADERS, Guard
from trimtab.plant.live.record import RecordError

_PAGE = {
    "/": ("page.html", "text/html"),
    "/page.js": ("page.js", "text/javascript"),
    "/page.css": ("page.css", "text/css"),
}
_ROWS = TypeAdapter(list[dict[str, StrictInt | StrictFloat | StrictStr | StrictBool | None]])
_STATUS = {ConflictError: 409, InputError: 400, RecordError: 503, ClientDisconnect: 400}


class _Answer(Settings):
    advice_id: Annotated[int, Field(ge=0, lt=2**63)]
    accepted: StrictBool
    reason: str = ""


class _Question(Settings):
    setpoints: dict[str, float]


def service(console: Console, token: str | None, secret: str | None = None) -> FastAPI:
    app = FastAPI(openapi_url=None, exception_handlers=dict.fromkeys([*_STATUS, HTTPException], _refused))
    app.add_middleware(Guard, token=token, secret=secret)
    swapping = asyncio.Lock()
    for path, (name, kind) in _PAGE.items():
        app.get(path)(_static((files("trimtab.plant.live") / name).read_bytes(), kind))

    @app.get("/health")
    async def health() -> Response:
        return _json({"status": "ok", "fresh": not console.withdrawn, "drift": console.drift().status})

    @app.get("/state")
    async def shown() -> Response:
        return _json(state(console))

    @app.post("/rows")
    async def rows(request: Request) -> Response:
        return _json(console.submit(_columns(await _json_body(request), console.deployed.advisor.spec.decimal)))

    @app.post("/responses")
    async def respond(request: Request) -> Response:
        answer = check_settings("The response", await _json_body(request), _Answer)
        console.respond(answer.advice_id, answer.accepted, answer.reason)
        return _json(answer)

    @app.post("/whatif")
    async def whatif(request: Request) -> Response:
        return _json(console.whatif(check_settings("The question", await _json_body(request), _Question).setpoints))

    @app.put("/model")
    async def swap(request: Request) -> Response:
        file = await _body(request, limits.MODEL_BYTES)
        async with swapping:
            console.deploy(await asyncio.to_thread(Deployed.of, file, "The file sent"), "swap")
        return _json({"version": console.deployed.version})

    @app.delete("/model")
    async def swap_back() -> Response:
        async with swapping:
            console.deploy(await asyncio.to_thread(Deployed.of, console.previous_model(), "The record"), "back")
        return _json({"version": console.deployed.version})

    return app


def _static(content: bytes, kind: str) -> Callable[[], Awaitable[Response]]:
    async def route() -> Response:
        return Response(content, headers=HEADERS, media_type=kind)

    return route


def _json(content: object, status: int = 200) -> Response:
    return Response(to_json(content, inf_nan_mode="null"), status, HEADERS, "application/json")


async def _refused(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return _json({"error": error.detail}, error.status_code)
    return _json({"error": str(error)}, next(status for kind, status in _STATUS.items() if isinstance(error, kind)))


async def _body(request: Request, limit: int) -> bytes:
    too_large, body = HTTPException(413, f"A request here may hold {limit:,} bytes. Send less at a time."), bytearray()
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise too_large
    return bytes(body)


async def _json_body(request: Request) -> Any:
    """No other site's form can send this content type."""
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise HTTPException(415, "Send JSON, with the header Content-Type: application/json.")
    try:
        return from_json((await _body(request, limits.REQUEST_BYTES)).removeprefix(BOM_UTF8))
    except ValueError as error:
        raise InputError(f"The request is not valid JSON: {error}.") from None


def _columns(sent: Any, decimal: str | None) -> dict[str, list[Any]]:
    try:
        rows = _ROWS.validate_python([sent] if isinstance(sent, dict) else sent)
    except ValidationError:
        raise InputError(
            'Send a row, or a list of rows, such as {"time": "2025-03-31T14:05:00", "load": 240}.'
        ) from None
    names = dict.fromkeys(name for row in rows for name in row)
    limits.check_limit("The request", "columns", len(names), limits.COLUMNS, "Send only those that matter.")
    limits.check_limit("The request", "cells", len(rows) * len(names), limits.REQUEST_CELLS, "Send fewer rows.")
    _check_spellings(rows, list(names))
    return {name: _one_type([row.get(name) for row in rows], decimal or ".") for name in names}


def _check_spellings(rows: list[dict[str, Any]], names: list[str]) -> None:
    """Only one spelling of a column is read, so the readings under another would be acknowledged and lost."""
    spellings: dict[str, str] = {}
    for name in names:
        first = spellings.setdefault(fold(name), name)
        if first != name and any((first in row) != (name in row) for row in rows):
            raise InputError(f"Some rows have {first!r} and others {name!r}. Spell each name one way.")


def _one_type(cells: list[Any], decimal: str) -> list[Any]:
    """Numbers that share a column with text are spelled as the log spelled them."""
    numbers = [c if c is None or isinstance(c, str) else float(c) if abs(c) < 1e308 else math.nan for c in cells]
    if not any(isinstance(cell, str) for cell in cells):
        return numbers
    return [repr(cell).replace(".", decimal) if isinstance(cell, float) else cell for cell in numbers]
