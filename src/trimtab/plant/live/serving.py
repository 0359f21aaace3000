"""`serve`: the console, its feeds and its web service, running until they are stopped."""

import asyncio
import gc
import os
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from trimtab.files.errors import InputError, needs_extra
from trimtab.files.settings import read_settings
from trimtab.files.stored import model_file
from trimtab.plant.live.console import Console, Feed
from trimtab.plant.live.private import secret_file, stored_secret
from trimtab.plant.live.replay import replaying
from trimtab.plant.live.results import Served
from trimtab.plant.logs.prepare import Rows
from trimtab.search.budget import log

_SHORTEST_TOKEN = 16
_DRIFT_SECONDS = 10


def serve(
    model: str | Path,
    *,
    port: int = 8000,
    host: str = "127.0.0.1",
    record: str | Path | None = None,
    opcua: str | Path | None = None,
    replay: Rows | None = None,
    speed: float | None = None,
    stale_after: float | None = None,
    token: str | None = None,
    rehearsal: bool = False,
    plan: str | Path | None = None,
) -> Served:
    """Serve advice until interrupted. Rows come over HTTP, from the server that `opcua` describes, or from `replay`.

    In a `rehearsal`, which a replay always is, the rows' times need not be the present.
    """
    token, rehearsal = token or given_token(), rehearsal or replay is not None
    if opcua and replay is not None:
        raise InputError("Rows come from one place. Give --opcua or --replay, and not both.")
    if speed is not None and not (replay is not None and speed > 0):
        raise InputError("--speed goes with --replay, and is a number above 0.")
    if opcua:
        from trimtab.plant.live.opcua import Connection, polling

        connection = read_settings(opcua, Connection).beside(Path(opcua))
    if not record and not rehearsal:  # a rehearsal must not get into the plant's own record
        folder = model_file(model).resolve().parent
        record = folder.with_name(f"{folder.name}.record.sqlite")
    with (
        listen(host, port, token) as listener,
        Console(model, record, stale_after=stale_after, rehearsal=rehearsal, plan=plan) as console,
    ):
        feeds = (
            [polling(console, connection)] if opcua else [] if replay is None else [replaying(console, replay, speed)]
        )
        return run(console, listener, token, feeds)


def given_token() -> str | None:
    return os.environ.get("TRIMTAB_TOKEN") or None


def listen(host: str, port: int, token: str | None) -> socket.socket:
    with needs_extra("serve"):
        import fastapi  # noqa: F401
        import uvicorn  # noqa: F401

        from trimtab.plant.live.guard import is_loopback
    if not token and not is_loopback(host):
        raise InputError(
            f"Other machines could reach {host or 'every address'}. Set TRIMTAB_TOKEN, or leave out --host."
        )
    if token and not (len(token) >= _SHORTEST_TOKEN and all("!" <= letter <= "~" for letter in token)):
        raise InputError(f"The token should be at least {_SHORTEST_TOKEN} ASCII letters, digits or signs. Make one so.")
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error}. Choose another --port or --host.") from None
    # Connections inherit this. Without it, a reply's body waits some 40 ms for its header to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextmanager
def _on_sigterm(stop: Callable[[], None]) -> Iterator[None]:
    """uvicorn raises the signal again once it has stopped, which would end the process with the record still open."""
    with ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            restore.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, lambda *_: stop()))
        yield


def run(console: Console, listener: socket.socket, token: str | None, feeds: list[Feed]) -> Served:
    import uvicorn

    from trimtab.plant.live.connections import BACKLOG, KEEP_ALIVE_SECONDS, TimedConnection
    from trimtab.plant.live.service import service

    secret = token or stored_secret(file := secret_file(console.record.path))
    if not token:
        log.info(f"Changing the model needs the secret in {file}")
    config = uvicorn.Config(
        service(console, token, secret),
        http=TimedConnection,
        backlog=BACKLOG,
        log_level="error",
        ws="none",
        lifespan="off",
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=3,
    )
    server, (host, port) = uvicorn.Server(config), listener.getsockname()[:2]

    async def watch_drift() -> None:
        while True:
            console.drift()
            await asyncio.sleep(_DRIFT_SECONDS)

    async def main() -> None:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(feed()) for feed in [*feeds, watch_drift]]
            await server.serve([listener])
            for task in tasks:
                task.cancel()

    log.info(f"Advising from model {console.deployed.version}, with the record in {console.record.path or 'no file'}")
    log.info(f"The page is at http://{f'[{host}]' if ':' in host else host}:{port}/ until Ctrl-C")
    gc.freeze()  # a full collection over the libraries' objects would hold up a row for a tenth of a second
    try:
        with suppress(KeyboardInterrupt), _on_sigterm(lambda: setattr(server, "should_exit", True)):
            asyncio.run(main())
    except* (InputError, OSError) as failed:
        raise failed.exceptions[0] from None
    finally:
        gc.unfreeze()
    record = console.record
    return Served(
        record=record.path and str(record.path), rows=record.count("rows"), responses=record.count("responses")
    )
