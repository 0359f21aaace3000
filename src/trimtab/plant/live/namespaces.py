"""OPC UA node ids. A namespace's number holds for one run of a server, and only its URI lasts (OPC 10000-3, 8.2.2)."""

from dataclasses import dataclass, field
from urllib.parse import unquote

from asyncua import ua

from trimtab.files.errors import InputError


def checked_node_id(text: str) -> str:
    try:
        if not getattr(ua.NodeId.from_string(text), "ServerIndex", None):
            return text
    except ua.UaError:
        pass
    raise ValueError(f'{text!r} is not a node id. Write one like "nsu=urn:plant:boiler;s=O2" or "ns=3;i=1042"')


@dataclass
class Nodes:
    """An id with a namespace's number keeps the URI that the number had when its node was first read."""

    written: dict[str, str]
    uris: dict[str, str] = field(default_factory=dict)

    def resolved(self, namespaces: list[str]) -> dict[str, ua.NodeId]:
        """By the server's present array of namespaces."""
        found = {}
        for name, text in self.written.items():
            node = ua.NodeId.from_string(text)
            uri = getattr(node, "NamespaceUri", None) or self.uris.get(name)
            places = [place for place, known in enumerate(namespaces) if uri and known in (uri, unquote(uri))]
            if not (places if uri else node.NamespaceIndex < len(namespaces)):
                raise InputError(
                    f"The server has no namespace {uri or node.NamespaceIndex} for {name}. "
                    f"It has {', '.join(namespaces)}. Check the id."
                )
            found[name] = ua.NodeId(
                node.Identifier, ua.Int16(places[0] if uri else node.NamespaceIndex), node.NodeIdType
            )
        return found

    def remember(self, resolved: dict[str, ua.NodeId], namespaces: list[str]) -> None:
        self.uris = {name: namespaces[node.NamespaceIndex] for name, node in resolved.items()}
