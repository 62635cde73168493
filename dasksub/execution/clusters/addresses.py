"""The address at which other hosts can reach this one."""

import ipaddress
import socket
from contextlib import suppress
from pathlib import Path

import psutil

_ROUTES = Path("/proc/net/route")


def is_loopback(address: str) -> bool:
    return ipaddress.ip_address(address).is_loopback


def own_address() -> tuple[str, str]:
    """This host's name; or, with a message, an address if the name leads nowhere else.

    Debian and Ubuntu map a host's own name to loopback.
    """
    name = socket.gethostname()
    with suppress(OSError):
        if not is_loopback(socket.gethostbyname(name)):
            return name, ""
    if not (networks := _networks()):
        return "127.0.0.1", ""
    chosen = next((one for one in _default_interfaces() if one in networks), next(iter(networks)))
    others = " or ".join(f'"{one}"' for one in networks if one != chosen)
    advice = f" If they cannot reach that, set the profile's interface to {others}." * bool(others)
    return networks[chosen], (
        f'Here the name "{name}" stands for no address on a network, so workers will connect to '
        f"{networks[chosen]}, on {chosen}.{advice}"
    )


def _networks() -> dict[str, str]:
    """The IPv4 address of each interface that is up, loopback aside."""
    up = {name for name, state in psutil.net_if_stats().items() if state.isup}
    return {
        name: one.address
        for name, addresses in psutil.net_if_addrs().items()
        for one in reversed(addresses)
        if name in up and one.family == socket.AF_INET and not is_loopback(one.address)
    }


def _default_interfaces() -> list[str]:
    routes = _ROUTES.read_text().splitlines() if _ROUTES.exists() else []
    return [name for name, to, *_ in map(str.split, routes) if to == "00000000"]
