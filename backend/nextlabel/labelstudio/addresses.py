"""Requests to the hosts that a task's data names, which may be anywhere and may be slow."""

import ipaddress
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from typing import Any

import httpx

from nextlabel_model.errors import ImageError

_METADATA = {*map(ipaddress.ip_address, ["fd00:ec2::254", "100.100.100.200", "168.63.129.16"])}
_NAT64 = ipaddress.ip_network("64:ff9b::/96")


def is_forbidden(address: str) -> bool:
    """Link-local addresses, and a few more, are where clouds hand out a machine's credentials."""
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        translated = ipaddress.IPv4Address(ip.packed[-4:]) if ip in _NAT64 else None
        ip = ip.ipv4_mapped or ip.sixtofour or translated or ip
    return ip.is_link_local or ip.is_multicast or ip in _METADATA


@contextmanager
def open_foreign(url: str, deadline: float) -> Iterator[httpx.Response]:
    """With no login. The connection is cut at the deadline, however steadily the host drips."""
    parts = httpx.URL(url)
    if parts.scheme not in ("http", "https"):
        raise ImageError(
            f"Images at {parts.scheme or 'such'}: addresses are not read. Use uploads, "
            "a storage of the project, or http(s) addresses."
        )
    for found in socket.getaddrinfo(parts.host, None):
        _check(str(found[4][0]))
    with ExitStack() as stack:

        def watch(event: str, facts: dict[str, Any]) -> None:
            if event == "connection.connect_tcp.complete":
                stack.callback(facts["return_value"].close)
                # A copy, since TLS takes the original over.
                line = stack.enter_context(facts["return_value"].get_extra_info("socket").dup())
                _check(line.getpeername()[0])  # a name may resolve otherwise the second time
                timer = threading.Timer(deadline - time.monotonic(), _cut, [line])
                stack.callback(timer.cancel)
                timer.start()

        yield stack.enter_context(_client().stream("GET", url, extensions={"trace": watch}))


def _check(address: str) -> None:
    if is_forbidden(address):
        raise ImageError(
            "The image's address is link-local or a cloud's metadata service, which is refused. "
            "Mend the task."
        )


def _cut(line: socket.socket) -> None:
    with suppress(OSError):  # it has just ended
        line.shutdown(socket.SHUT_RDWR)


@cache
def _client() -> httpx.Client:
    """It keeps no connection, so that each request's is checked and timed."""
    return httpx.Client(
        headers={"Accept-Encoding": "gzip"},
        limits=httpx.Limits(max_keepalive_connections=0),
        timeout=httpx.Timeout(20, connect=5),
    )
