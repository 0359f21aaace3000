"""The OPC UA feed against a real local server, with encryption and a user."""

import asyncio
import ssl
import time
from datetime import UTC, datetime, timedelta
from itertools import product
from unittest import mock

import pytest
from asyncua import Server, ua
from asyncua.crypto.cert_gen import setup_self_signed_certificate
from asyncua.crypto.permission_rules import User, UserRole
from asyncua.server.internal_session import InternalSession
from cryptography.x509.oid import ExtendedKeyUsageOID

from trimtab import plant
from trimtab.files.errors import InputError
from trimtab.files.settings import read_settings
from trimtab.plant.boiler.control_room import free_port
from trimtab.plant.live.opcua import Connection, polling

COLUMNS = ["air", "feed", "load", "spare", "fuel", "heat"]
NODES = "[nodes]\n" + "".join(f'{name} = "ns=1;s={name}"\n' for name in COLUMNS)
SECURITY = '[security]\ncertificate = "client.der"\nprivate_key = "client.pem"\nserver_certificate = "server.der"\n'


class OneUser:
    def get_user(self, iserver, username=None, password=None, certificate=None):
        return User(UserRole.User) if (username, password) == ("reader", "right") else None


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.02)


def test_a_secure_server_is_read_with_its_quality_and_only_by_a_trusting_user(variant, write, tmp_path, monkeypatch):
    monkeypatch.setattr("trimtab.plant.live.opcua._PATIENCE_SECONDS", 3)  # a wrong certificate gets no answer
    url = f"opc.tcp://127.0.0.1:{free_port()}"

    async def scenario(console):
        for name, uri in [("client", "urn:trimtab:client"), ("server", "urn:test:server")]:
            uses = [ExtendedKeyUsageOID.CLIENT_AUTH, ExtendedKeyUsageOID.SERVER_AUTH]
            await setup_self_signed_certificate(
                tmp_path / f"{name}.pem", tmp_path / f"{name}.der", uri, "localhost", uses, {}
            )
        server = Server(user_manager=OneUser())
        await server.init()
        await server.set_application_uri("urn:test:server")
        server.set_endpoint(url)
        server.set_security_policy([ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt])
        await server.load_certificate(tmp_path / "server.der")
        await server.load_private_key(tmp_path / "server.pem")
        nodes = {name: await server.nodes.objects.add_variable(f"ns=1;s={name}", f"1:{name}", 5.0) for name in COLUMNS}

        def start(password, text):
            monkeypatch.setenv("TRIMTAB_OPCUA_PASSWORD", password)
            file = write("opcua.toml", f'url = "{url}"\nusername = "reader"\n{text}')
            return asyncio.create_task(polling(console, read_settings(file, Connection).beside(file))())

        async with server:
            for password, text, fault in [
                ("wrong", NODES + SECURITY, "BadUserAccessDenied"),
                ("right", NODES + SECURITY.replace("server.der", "client.der"), "No connection"),
                ("right", NODES.replace("s=heat", "s=typo") + SECURITY, "BadNodeIdUnknown for heat"),
            ]:
                feed = start(password, text)
                await until(lambda fault=fault: fault in str(console.feed_fault))
                feed.cancel()
            assert console.record.count("rows") == 0
            (tmp_path / "client.key").write_bytes((tmp_path / "client.pem").read_bytes())
            write("server.crt", ssl.DER_cert_to_PEM_cert((tmp_path / "server.der").read_bytes()))
            with pytest.raises(InputError, match=r"security\.private_key: .* cannot be read"):
                await start("right", NODES + SECURITY.replace("client.pem", "client.der"))
            feed = start(
                "right", NODES + SECURITY.replace("client.pem", "client.key").replace("server.der", "server.crt")
            )
            await until(lambda: console.record.count("rows") > 3)
            assert (console.feed_fault, console.log.values[-1].tolist()) == (None, [5.0] * 6)
            assert not (console.log.times % 200_000).any()
            uncertain = ua.StatusCode(ua.StatusCodes.UncertainSensorNotAccurate)
            await nodes["heat"].write_value(ua.DataValue(ua.Variant(6.0), uncertain))
            await until(lambda: console.issued.advice.reasons == ["Recent values of heat are missing."])
            with monkeypatch.context() as patch:
                patch.setattr(console.record, "add_rows", lambda *_: console.record._db.execute("NO ROOM"))
                await until(lambda: console.feed_fault)
                assert "cannot be stored" in console.feed_fault
            await until(lambda: not console.feed_fault)
            with monkeypatch.context() as patch:
                patch.setattr(time, "time", lambda clock=time.time: clock() - 60)
                await until(lambda: "clock is behind" in str(console.feed_fault))
            feed.cancel()
            stamp = await server.nodes.objects.add_variable("ns=1;s=time", "1:time", datetime.now(UTC))
            feed = start("right", NODES + 'time = "ns=1;s=time"\n' + SECURITY)
            await until(lambda: not console.feed_fault)
            await stamp.write_value(ua.DataValue(ua.Variant(datetime.now(UTC)), uncertain))
            await until(lambda: "gives no Good time" in str(console.feed_fault))
            feed.cancel()

    with plant.Console(variant(period=timedelta(milliseconds=200))) as console:
        asyncio.run(scenario(console))


def test_a_slow_server_with_a_read_limit_is_followed_when_it_renumbers_its_namespaces(variant, write):
    url, sizes = f"opc.tcp://127.0.0.1:{free_port()}", []
    nodes = NODES.replace("ns=1", "ns=2").replace("ns=2;s=air", "nsu=urn:kiln;s=air")

    async def scenario(console):
        server = Server()
        await server.init()
        server.set_endpoint(url)
        array = server.get_node(ua.ObjectIds.Server_NamespaceArray)
        first = await array.read_value()
        await array.write_value([*first, "urn:kiln", "urn:other"])
        for name, index in product(COLUMNS, (2, 3)):
            await server.nodes.objects.add_variable(f"ns={index};s={name}", f"{index}:{name}", float(index))
        limit = server.get_node(ua.ObjectIds.Server_ServerCapabilities_OperationLimits_MaxNodesPerRead)
        await limit.write_value(ua.Variant(4, ua.VariantType.UInt32))
        read = InternalSession.read

        async def limited(session, parameters):
            if session.external:
                sizes.append(len(parameters.NodesToRead))
                await asyncio.sleep(1.2 * (len(sizes) < 3))
            return await read(session, parameters)

        async with server:
            with mock.patch.object(InternalSession, "read", limited):
                feed = asyncio.create_task(
                    polling(console, read_settings(write("o.toml", f'url = "{url}"\n{nodes}'), Connection))()
                )
                await until(lambda: console.log)
                assert console.log.values[-1].tolist() == [2.0] * 6
                await array.write_value([*first, "urn:other", "urn:kiln"])
                await until(lambda: console.log.values[-1].tolist() == [3.0] * 6)
                await array.write_value([*first, "urn:other", "urn:third"])
                await until(lambda: "no namespace urn:kiln" in str(console.feed_fault))
                feed.cancel()

    with plant.Console(variant(period=timedelta(milliseconds=200))) as console:
        asyncio.run(scenario(console))
    assert max(sizes) == 4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('url = "http://localhost:4840"\n' + NODES, "Write one like"),
        ('url = "opc.tcp://me:secret@localhost:4840"\n' + NODES, "holds a user name"),
        ('url = "opc.tcp://localhost:4840"\nusername = "me"\n' + NODES, "could be read on its way"),
        ('url = "opc.tcp://localhost:4840"\n' + NODES.replace("ns=1;s=air", "air"), "'air' is not a node id"),
        ('url = "opc.tcp://localhost:4840"\n' + NODES.replace("heat =", "heet ="), "Did you mean 'heat'"),
        ('url = "opc.tcp://localhost:4840"\n' + NODES + SECURITY, "client.der is no file"),
    ],
    ids=range(6),
)
def test_a_faulty_connection_file_is_refused(model, write, tmp_path, text, message):
    with pytest.raises(InputError, match=message) as error:
        plant.serve(model, port=0, record=tmp_path / "record.sqlite", opcua=write("opcua.toml", text))
    assert "secret" not in str(error.value)
