"""A host's links, addresses, routes and firewall."""

import _socket
import sys

from .system import AT_START, LIB, Damage, read, run

_IP, _NFT = f"{LIB}/bin/ip", f"{LIB}/bin/nft"
# A link gains its carrier, and with that its own IPv6 address, a moment after a host's start.
_FLEETING = {"NO-CARRIER", "LOWER_UP", "linkdown"}
_LINK_LOCAL = ("fe80:", "ff00:")
_KEPT = ("docker", "slurmbed_off")
_RESOLVER = "127.0.0.11"
# The firewall's generation when it was last cleared.
_CLEARED = f"{AT_START}.firewall"
_NETLINK_NETFILTER, _GET_GENERATION, _REQUEST, _ERROR = 12, 10 << 8 | 16, 1, 2


def undo() -> None:
    if not (generation := _generation()) or generation != read(_CLEARED):
        _undo_firewall()
        with open(_CLEARED, "w") as file:
            file.write(_generation())
    before = _facts(read(f"{AT_START}.network"))
    if (now := _current()) == before:
        return
    links = {fact[1] for fact in before if fact[1].endswith(":")}
    for fact in now:
        if fact not in before and fact[1] not in links:
            run(_IP, *_removal(fact))
    if differing := sorted({*before} ^ {*_current()}):
        raise Damage(f"the network was changed: {' '.join(differing[0])}")


def _current() -> list[tuple[str, ...]]:
    return _facts(run(_IP, "-force", "-oneline", "-batch", f"{LIB}/network-questions"))


def _facts(printed: str) -> list[tuple[str, ...]]:
    """Return the words of each line that `ip` printed, but for those that change by themselves."""
    facts = []
    for line in printed.splitlines():
        words = line.translate({ord(mark): " " for mark in "<,>\\"}).split()
        if "state" in words:
            del words[words.index("state") : words.index("state") + 2]
        if not any(word.startswith(_LINK_LOCAL) for word in words):
            facts.append(tuple(word for word in words if word not in _FLEETING))
    return facts


def _removal(fact: tuple[str, ...]) -> tuple[str, ...]:
    first, second, *rest = fact
    if second.endswith(":"):
        return "link", "delete", second.partition("@")[0].rstrip(":")
    if rest and rest[0] in ("inet", "inet6"):
        return "address", "delete", rest[1], "dev", second
    if first.endswith(":"):
        return "rule", "delete", "priority", first[:-1]
    if "PERMANENT" in rest:
        return "neighbour", "delete", first, second, rest[0]
    return "route", "delete", *fact


def _generation() -> str:
    """Return nftables' count of its changes, if it answers. Starting nft takes far longer."""
    try:
        link = _socket.socket(_socket.AF_NETLINK, _socket.SOCK_RAW, _NETLINK_NETFILTER)
        header = ((20, 4), (_GET_GENERATION, 2), (_REQUEST, 2), (0, 12))
        link.send(b"".join(value.to_bytes(size, sys.byteorder) for value, size in header))
        reply = link.recv(4096)
    except OSError:
        return ""
    return reply[24:28].hex() if int.from_bytes(reply[4:6], sys.byteorder) != _ERROR else ""


def _undo_firewall() -> None:
    """Delete all tables but `nat`, Docker's, and a carrier's for its nodes that are powered down.

    In `nat` only Docker's name server may have rules.
    """
    table = ""
    for line in run(_NFT, "list", "ruleset").splitlines():
        match line.split():
            case ["table", family, table, *_] if table != "nat" and not table.startswith(_KEPT):
                run(_NFT, "delete", "table", family, table)
            case [] | ["}"] | ["table" | "chain", *_] | ["type", "nat", *_, "accept;"]:
                pass
            case words if table == "nat" and _RESOLVER not in words:
                raise Damage(f"nftables has the rule {' '.join(words)}")
