"""The IPv4 addresses that rank 0 offers for its store. Its name often resolves to loopback."""

import contextlib
import fcntl
import socket

LOOPBACK = "127.0.0.1"
SIOCGIFADDR = 0x8915


def is_loopback(address: str) -> bool:
    return address.startswith("127.")


def resolve(host: str) -> str | None:
    try:
        return socket.gethostbyname(host)
    except (OSError, UnicodeError):
        return None


def of_this_host() -> list[str]:
    """The address of the host's name first if it is a real one, and loopback last."""
    addresses = [resolve(socket.gethostname()) or LOOPBACK]
    with socket.socket() as probe:
        for _, interface in socket.if_nameindex():
            with contextlib.suppress(OSError):  # it has no IPv4 address
                reply = fcntl.ioctl(probe, SIOCGIFADDR, interface.encode().ljust(256, b"\0"))
                addresses.append(socket.inet_ntoa(reply[20:24]))
    return [*dict.fromkeys(address for address in addresses if not is_loopback(address)), LOOPBACK]
