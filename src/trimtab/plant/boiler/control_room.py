"""The simulated boiler behind a local OPC UA server, with the operator's page on top."""

import asyncio
import logging
import socket
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import polars as pl

from trimtab.files.errors import needs_extra
from trimtab.files.stored import MODEL_FILE
from trimtab.files.times import moment
from trimtab.plant.boiler.demonstration import demo
from trimtab.plant.boiler.operation import WARM_UP_ROWS, Shift
from trimtab.plant.live.console import Console
from trimtab.plant.live.opcua import Connection, polling
from trimtab.plant.live.serving import Served, given_token, listen, run
from trimtab.search.budget import check_seed, log

with needs_extra("opcua"):
    from asyncua import Server, ua

_NAMESPACE = "urn:trimtab:boiler"
_ROW_SECONDS = 2.0
"""How long one of the boiler's minutes takes."""


class BoilerServer:
    """Publishes the boiler's readings, which no client can write. Its setpoints rest until `wanted` changes."""

    def __init__(self, shift: Shift, port: int, row_seconds: float = _ROW_SECONDS) -> None:
        self.shift, self.row_seconds = shift, row_seconds
        self.wanted: Mapping[str, float] = {name: shift.row[name] for name in shift.spec.actions}
        self.listening = asyncio.Event()
        shift.step(self.wanted)
        self.connection = Connection(
            url=f"opc.tcp://127.0.0.1:{port}",
            nodes={name: f"nsu={_NAMESPACE};s={name}" for name in shift.row},
            poll=timedelta(seconds=row_seconds / 8),
        )

    async def run(self) -> None:
        logging.getLogger("asyncua").setLevel(logging.CRITICAL)
        server = Server()
        await server.init()
        server.set_endpoint(self.connection.url)
        server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
        server.set_identity_tokens([ua.AnonymousIdentityToken])
        namespace = await server.register_namespace(_NAMESPACE)
        boiler = await server.nodes.objects.add_object(namespace, "Boiler")
        nodes = {
            name: await boiler.add_variable(f"ns={namespace};s={name}", f"{namespace}:{name}", _variant(value))
            for name, value in self.shift.row.items()
        }
        async with server:
            self.listening.set()
            while True:
                await asyncio.sleep(self.row_seconds)
                for name, value in reversed(self.shift.step(self.wanted).items()):  # the time goes last
                    await nodes[name].write_value(_variant(value))


def _variant(value: Any) -> ua.Variant:
    return ua.Variant(value if isinstance(value, datetime) else float(value))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def serve_demo(out: str | Path, *, port: int = 8000, seed: int = 0, time_limit: float | None = None) -> Served:
    """Run the demo into `out`, unless its model is there, and then advise the boiler live until interrupted."""
    out = Path(out)
    with listen("127.0.0.1", port, token := given_token()) as listener:
        if not (out / MODEL_FILE).is_file():
            log.info(demo(out, seed=seed, time_limit=time_limit).summary())
        with Console(out, out / "record.sqlite", stale_after=3 * _ROW_SECONDS, rehearsal=True) as console:
            now = datetime.now(UTC).replace(second=0, microsecond=0) - timedelta(minutes=WARM_UP_ROWS)
            start = max(now, moment(console.history.newest or 0, UTC) + timedelta(minutes=5))
            shift = Shift(check_seed(seed) + 1, start=start)
            console.submit(pl.DataFrame([shift.step() for _ in range(WARM_UP_ROWS)]))
            boiler = BoilerServer(shift, free_port())
            console.on_accept = lambda advice: setattr(boiler, "wanted", advice.setpoints)
            log.info(f"The boiler is at {boiler.connection.url}. Here, accepting advice moves its setpoints")
            poll = polling(console, boiler.connection)

            async def feed() -> None:
                await boiler.listening.wait()
                await poll()

            return run(console, listener, token, [boiler.run, feed])
