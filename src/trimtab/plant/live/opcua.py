"""Rows from an OPC UA server. The only service that is called on it, once connected, is Read."""

import asyncio
import logging
import os
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, model_validator

from trimtab.files.errors import InputError, needs_extra, refuse, suggest
from trimtab.files.settings import Duration, Settings
from trimtab.files.text import match_name
from trimtab.files.times import SECOND, microseconds, moment
from trimtab.plant.live.console import Console, Feed
from trimtab.search.budget import log

with needs_extra("opcua"):
    from asyncua import Client, ua
    from asyncua.crypto import security_policies

_RETRY_SECONDS = 1
_SESSION_MILLISECONDS = 60_000
"""A server keeps a lost session this long, and may have room for only a few."""
_PASSWORD, _KEY_PASSWORD = "TRIMTAB_OPCUA_PASSWORD", "TRIMTAB_OPCUA_KEY_PASSWORD"
_NO_SUCH_NODE = {"BadNodeIdUnknown", "BadNodeIdInvalid", "BadAttributeIdInvalid", "BadUserAccessDenied"}


def _node_id(text: str) -> str:
    try:
        if not isinstance(ua.NodeId.from_string(text), ua.ExpandedNodeId):
            return text
    except ua.UaError:
        pass
    raise ValueError(f'{text!r} is not a node id. Write one like "ns=2;s=Boiler.O2" or "ns=3;i=1042"')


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
    nodes: dict[str, Annotated[str, AfterValidator(_node_id)]]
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
    nodes = {name: connection.nodes[key] for key, name in names.items() if name}
    # Where the server stamps the rows, each must be seen before the next replaces it.
    poll = microseconds(connection.poll or spec.period / (4 if spec.time in nodes else 1))
    console.feed_fault = f"Connecting to {connection.url}."

    async def feed() -> None:
        logging.getLogger("asyncua").setLevel(logging.CRITICAL)  # it would log a traceback for every retry
        while True:
            try:
                async with await _client(connection) as client:
                    await _read_rows(client, console, nodes, poll)
            except Exception as error:  # a lost or refused connection comes as errors of many kinds
                cause = f"{str(error).rstrip('.') or type(error).__name__}."
                fault = cause if isinstance(error, InputError) else f"No connection to {connection.url}: {cause}"
                if fault != console.feed_fault:
                    log.warning(f"{fault} Trying again every {_RETRY_SECONDS} s")
                console.feed_fault = fault
            await asyncio.sleep(_RETRY_SECONDS)

    return feed


async def _client(connection: Connection) -> Client:
    client = Client(connection.url)
    client.name = client.description = "trimtab"
    client.session_timeout = _SESSION_MILLISECONDS
    if security := connection.security:
        client.application_uri = security.application_uri
        await client.set_security(
            getattr(security_policies, f"SecurityPolicy{security.policy}"),
            security.certificate,
            security.private_key,
            os.environ.get(_KEY_PASSWORD),
            str(security.server_certificate),
            ua.MessageSecurityMode[security.mode],
        )
    if connection.username:
        client.set_user(connection.username)
        client.set_password(os.environ[_PASSWORD])
    return client


async def _read_rows(client: Client, console: Console, nodes: dict[str, str], poll: int) -> None:
    """Polls fall on round times, so that rows are exactly a period apart, before and after a lost connection."""
    handles, time_column = [client.get_node(node) for node in nodes.values()], console.deployed.advisor.spec.time
    seen = None
    while True:
        due = (int(time.time() * SECOND) // poll + 1) * poll
        while (wait := due / SECOND - time.time()) > 0:
            await asyncio.sleep(min(wait, 1))
            await client.check_connection()
        values = dict(zip(nodes, await client.read_attributes(handles), strict=True))
        for name, value in values.items():
            if value.StatusCode is not None and value.StatusCode.name in _NO_SUCH_NODE:
                raise InputError(f"The server answers {value.StatusCode.name} for {name}, {nodes[name]}. Check the id.")
        row = {time_column: moment(due, UTC)} | {name: _cell(value) for name, value in values.items()}
        if row[time_column] != seen:
            console.submit(
                {name: [cell.isoformat() if isinstance(cell, datetime) else cell] for name, cell in row.items()}
            )
            if console.feed_fault:
                log.info("Rows are arriving")
            seen, console.feed_fault = row[time_column], None


def _cell(value: ua.DataValue) -> Any:
    """Any quality but Good makes a failed reading. A status that is left out is Good."""
    reading = value.Value.Value if value.Value else None
    if (value.StatusCode is not None and not value.StatusCode.is_good()) or not isinstance(
        reading, int | float | str | datetime
    ):
        return "Bad"
    return float(reading) if isinstance(reading, int) else reading
