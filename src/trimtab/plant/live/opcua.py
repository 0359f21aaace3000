"""Rows from an OPC UA server. The only service that is called on it, once connected, is Read."""

import asyncio
import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, model_validator

from trimtab.files import limits
from trimtab.files.errors import InputError, needs_extra, refuse, suggest
from trimtab.files.settings import Duration, Settings
from trimtab.files.text import match_name
from trimtab.files.times import SECOND, microseconds, moment
from trimtab.plant.live.console import Console, Feed
from trimtab.plant.live.history import read_rows
from trimtab.plant.live.record import RecordError
from trimtab.search.budget import log

with needs_extra("opcua"):
    from asyncua import Client, ua
    from asyncua.crypto import security_policies, uacrypto

    from trimtab.plant.live.namespaces import Nodes, checked_node_id

_RETRY_SECONDS = 1
_PATIENCE_SECONDS = 30
"""For any one answer. Advice is withdrawn as stale meanwhile."""
_SESSION_MILLISECONDS = 90_000
"""A server keeps a lost session this long, and may have room for only a few."""
_PASSWORD, _KEY_PASSWORD = "TRIMTAB_OPCUA_PASSWORD", "TRIMTAB_OPCUA_KEY_PASSWORD"
_FAILED = "Bad"
_NO_SUCH_NODE = {"BadNodeIdUnknown", "BadNodeIdInvalid", "BadAttributeIdInvalid", "BadUserAccessDenied"}


class Security(Settings):
    """The server's certificate is required, since a client that takes any would trust whoever answers."""

    policy: Literal["Basic256Sha256", "Aes128Sha256RsaOaep", "Aes256Sha256RsaPss"] = "Basic256Sha256"
    mode: Literal["Sign", "SignAndEncrypt"] = "SignAndEncrypt"
    certificate: Path
    private_key: Path
    server_certificate: Path
    application_uri: str = "urn:trimtab:client"


class Connection(Settings):
    url: str
    nodes: dict[str, Annotated[str, AfterValidator(checked_node_id)]]
    """For each of the model's columns. With the time column among them, the server stamps the rows."""
    poll: Duration | None = None
    username: str | None = None
    security: Security | None = None

    @model_validator(mode="after")
    def _safe(self) -> "Connection":
        if "@" in self.url:
            raise ValueError(f"url holds a user name. Set username, and put the password in {_PASSWORD}")
        if not (self.url.startswith("opc.tcp://") and urlsplit(self.url).hostname and urlsplit(self.url).port):
            raise ValueError(f'url is {self.url!r}. Write one like "opc.tcp://historian:4840"')
        if self.username and not (self.security and self.security.mode == "SignAndEncrypt"):
            raise ValueError('a password could be read on its way. Add [security] with mode = "SignAndEncrypt"')
        if self.username and _PASSWORD not in os.environ:
            raise ValueError(f"username needs a password. Put it in the environment variable {_PASSWORD}")
        if self.poll is not None and self.poll < timedelta(milliseconds=20):
            raise ValueError('poll must be at least "20ms"')
        return self

    def beside(self, file: Path) -> "Connection":
        """With the certificates' paths taken from the folder of `file`."""
        if not self.security:
            return self
        paths = {key: file.parent / path for key, path in self.security if isinstance(path, Path)}
        refuse(
            file,
            [
                f"security.{key}: {path} is no file. Check the path."
                for key, path in paths.items()
                if not path.is_file()
            ],
        )
        return self.model_copy(update={"security": self.security.model_copy(update=paths)})


def polling(console: Console, connection: Connection) -> Feed:
    spec, columns = console.deployed.advisor.spec, console.deployed.advisor.formulas.columns
    names = {key: match_name(key, [spec.time, *columns]) for key in connection.nodes}
    refuse(
        "[nodes]",
        [f"{key!r} is not a column of the model. {suggest(key, columns)}" for key, name in names.items() if not name]
        + [f"the model needs {name!r}. Add its node id." for name in columns if name not in names.values()],
    )
    nodes = Nodes({name: connection.nodes[key] for key, name in names.items() if name})
    # Where the server stamps the rows, each must be seen before the next replaces it.
    poll = microseconds(connection.poll or spec.period / (4 if spec.time in nodes.written else 1))
    console.feed_fault = f"Connecting to {connection.url}."

    async def feed() -> None:
        logging.getLogger("asyncua").setLevel(logging.CRITICAL)  # it would log a traceback for every retry
        if connection.security:
            await _check_files(connection.security)
        while True:
            with _reporting(console, connection.url):
                async with await _client(connection) as client:
                    with _reporting(console, connection.url):  # before leaving a hung server, which takes seconds
                        await _read_rows(client, console, nodes, poll)
            await asyncio.sleep(_RETRY_SECONDS)

    return feed


@contextmanager
def _reporting(console: Console, url: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        _report(console, str(error))
    except Exception as error:  # a lost or refused connection comes as errors of many kinds
        cause = "it does not answer" if isinstance(error, TimeoutError) else str(error) or type(error).__name__
        _report(console, f"No connection to {url}: {cause.rstrip('.')}.")


def _report(console: Console, fault: str | None) -> None:
    if fault and fault != console.feed_fault:
        log.warning(f"{fault} Still trying")
    elif console.feed_fault and not fault:
        log.info("Reading from the server")
    console.feed_fault = fault


def _pem_or_der(path: Path, password: str | None = None) -> uacrypto.CertProperties:
    """asyncua would go by the file's name, and take a PEM file named .crt or .key for DER."""
    content = path.read_bytes()
    return uacrypto.CertProperties(content, "pem" if b"-----BEGIN " in content else "der", password)


def _files(security: Security) -> dict[str, uacrypto.CertProperties]:
    return {
        "certificate": _pem_or_der(security.certificate),
        "private_key": _pem_or_der(security.private_key, os.environ.get(_KEY_PASSWORD) or None),
        "server_certificate": _pem_or_der(security.server_certificate),
    }


async def _check_files(security: Security) -> None:
    """No retry mends these."""
    for key, file in _files(security).items():
        try:
            if key == "private_key":
                await uacrypto.load_private_key(file.path_or_content, file.password, file.extension)
            else:
                await uacrypto.load_certificate(file.path_or_content, file.extension)
        except (TypeError, ValueError):
            kind = f"key, and set {_KEY_PASSWORD} only if it has a password" if key == "private_key" else "certificate"
            raise InputError(
                f"security.{key}: {getattr(security, key)} cannot be read. Give a DER or PEM {kind}."
            ) from None


async def _client(connection: Connection) -> Client:
    client = Client(connection.url, _PATIENCE_SECONDS, watchdog_intervall=_PATIENCE_SECONDS)
    client.name = client.description = "trimtab"
    client.session_timeout = _SESSION_MILLISECONDS
    if security := connection.security:
        client.application_uri, files = security.application_uri, _files(security)
        await client.set_security(
            getattr(security_policies, f"SecurityPolicy{security.policy}"),
            files["certificate"],
            files["private_key"],
            server_certificate=files["server_certificate"],
            mode=ua.MessageSecurityMode[security.mode],
        )
    if connection.username:
        client.set_user(connection.username)
        client.set_password(os.environ[_PASSWORD])
    return client


async def _read_rows(client: Client, console: Console, nodes: Nodes, poll: int) -> None:
    """Polls fall on round times, so that rows are exactly a period apart, before and after a lost connection."""
    time_column = console.deployed.advisor.spec.time
    most = await _most_nodes(client)
    await _read(client, nodes, most)  # the first poll may be a long way off
    _report(console, None)
    while True:
        due = await _next_poll(client, poll)
        row = {time_column: moment(due, UTC).isoformat()} | await _read(client, nodes, most)
        if time_column not in nodes.written and due <= (newest := console.history.newest or 0):
            _report(console, f"The clock is behind the newest row, {moment(newest, UTC)}. Check the clock.")
        elif row[time_column] == _FAILED:
            _report(
                console, f"The time node, {nodes.written[time_column]}, gives no Good time. Check it on the server."
            )
        else:
            _report(console, _store(console, row))


async def _next_poll(client: Client, poll: int) -> int:
    """Waits for the clock to reach another round time, whichever way it is set meanwhile."""
    start = int(time.time() * SECOND) // poll
    while (now := int(time.time() * SECOND)) // poll == start:
        await asyncio.sleep(min((poll - now % poll) / SECOND, 1))
        await client.check_connection()
    return now // poll * poll


async def _most_nodes(client: Client) -> int:
    """In one Read. A server with no limit states 0, or has no such node."""
    node = client.get_node(ua.ObjectIds.Server_ServerCapabilities_OperationLimits_MaxNodesPerRead)
    stated = _cell((await client.read_attributes([node]))[0])
    return int(stated) if isinstance(stated, float) and stated >= 1 else limits.COLUMNS


async def _read(client: Client, nodes: Nodes, most: int) -> dict[str, float | str]:
    """The namespaces are read every time, as a server may renumber them when its project is loaded again."""
    namespaces = await client.get_namespace_array()
    resolved = nodes.resolved(namespaces)
    wanted, found = list(map(client.get_node, resolved.values())), list[ua.DataValue]()
    for start in range(0, len(wanted), most):
        found += await client.read_attributes(wanted[start : start + most])
    values = dict(zip(resolved, found, strict=True))
    for name, value in values.items():
        if value.StatusCode is not None and value.StatusCode.name in _NO_SUCH_NODE:
            answer = value.StatusCode.name
            raise InputError(f"The server answers {answer} for {name}, {nodes.written[name]}. Check the id.")
    nodes.remember(resolved, namespaces)
    return {name: _cell(value) for name, value in values.items()}


def _store(console: Console, row: dict[str, float | str]) -> str | None:
    """Returns the fault, if any. It is not the connection's."""
    try:
        readings = read_rows({name: [cell] for name, cell in row.items()}, console.deployed.advisor)
        if readings.stamps[-1] != console.history.newest:  # a second reading would put the first in dispute
            console.take(readings)
    except (InputError, RecordError) as error:
        return f"The server's row cannot be stored. {error}"
    return None


def _cell(value: ua.DataValue) -> float | str:
    """Any quality but Good makes a failed reading. A status that is left out is Good."""
    reading = value.Value.Value if value.Value else None
    if (value.StatusCode is not None and not value.StatusCode.is_good()) or not isinstance(
        reading, int | float | str | datetime
    ):
        return _FAILED
    if isinstance(reading, datetime):
        return reading.isoformat()
    return reading if isinstance(reading, str) else float(reading)
