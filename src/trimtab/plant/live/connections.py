"""HTTP connections that cannot use up the service's file descriptors by staying silent."""

import asyncio
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

SILENT_SECONDS = 10.0
"""How long a client may send nothing, before its first request or in the middle of one."""
KEEP_ALIVE_SECONDS = 900
"""Between requests. A feeder may send a row only every few minutes."""
MOST_CONNECTIONS, BACKLOG = 500, 256
"""Together they stay below the usual limit of 1,024 open files."""


class TimedConnection(HttpToolsProtocol):
    """uvicorn times a connection out only once it has answered a request."""

    _timer: asyncio.TimerHandle | None = None
    _last_heard = 0.0

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._wait()
        if len(self.connections) > MOST_CONNECTIONS:
            others = (each for each in self.connections if isinstance(each, TimedConnection))
            # Those that have never been answered go first, so that a feeder keeps its connection.
            longest_silent = min(others, key=lambda each: (each._timer is None, each._last_heard))
            self.connections.discard(longest_silent)
            longest_silent.transport.abort()

    def data_received(self, data: bytes) -> None:
        self._wait()
        super().data_received(data)

    def on_message_complete(self) -> None:
        self._stop_waiting()
        super().on_message_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_waiting()
        super().connection_lost(exc)

    def _wait(self) -> None:
        self._stop_waiting()
        self._last_heard, self._timer = self.loop.time(), self.loop.call_later(SILENT_SECONDS, self.transport.abort)

    def _stop_waiting(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None
