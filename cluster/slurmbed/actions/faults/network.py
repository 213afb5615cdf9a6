"""Network faults as nftables rules, and which hosts they keep apart."""

from collections.abc import Iterable, Mapping, Sequence

from slurmbed.actions.faults.model import Block, Delay, Entry, Loss, Split

_TABLE = "ip slurmbed"
_LOSS_STEPS = 10_000


def ruleset(
    host: str, entries: Sequence[Entry], addresses: Mapping[str, str], light: bool = False
) -> str:
    """Return the commands that replace a host's rules with those of these faults."""
    table, spared = _TABLE, ["input iif lo", "output oif lo"]
    if light:
        # The others in its carrier have the same interfaces, and reach it over loopback.
        own = addresses[host]
        table = f"{_TABLE}_{own}"
        spared = [f"input ip daddr != {own}", f"input ip saddr {own}"]
        spared += [f"output ip saddr != {own}", f"output ip daddr {own}"]
    rules = [
        rule for entry in entries if host in entry.hosts for rule in _rules(host, entry, addresses)
    ]
    # Deleting a table that does not exist is an error.
    lines = [f"add table {table}", f"delete table {table}"]
    if rules:
        lines.append(f"add table {table}")
        for chain in ("input", "output"):
            lines.append(f"add chain {table} {chain} {{ type filter hook {chain} priority 0; }}")
        lines += [f"add rule {table} {rule} accept" for rule in spared]
        lines += [f"add rule {table} {rule} drop" for rule in rules]
    for entry in entries:
        if isinstance(entry, Delay) and entry.host == host:
            # The script that loads the rules reads this.
            lines.append(f"# delay {entry.milliseconds} {entry.jitter}")
    return "\n".join([*lines, ""])


def disturbed(one: str, other: str, entries: Iterable[Entry]) -> bool:
    """Say whether any fault touches the traffic between two hosts."""
    for entry in entries:
        match entry:
            case Split() if any((one in side) != (other in side) for side in entry.sides):
                return True
            case Block() if entry.host in (one, other) and entry.peer in (None, one, other):
                return one != other
            case Loss() | Delay() if entry.host in (one, other):
                return one != other
    return False


def _rules(host: str, entry: Entry, addresses: Mapping[str, str]) -> list[str]:
    match entry:
        case Split():
            (side,) = (side for side in entry.sides if host in side)
            friends = f"{{ {', '.join(addresses[name] for name in side)} }}"
            return [f"input ip saddr != {friends}", f"output ip daddr != {friends}"]
        case Block():
            incoming = entry.kind == "block-incoming"
            chain, far_end = ("input", "saddr") if incoming else ("output", "daddr")
            peer = f" ip {far_end} {addresses[entry.peer]}" if entry.peer else ""
            if entry.port:
                return [f"{chain}{peer} {proto} dport {entry.port}" for proto in ("tcp", "udp")]
            # Dropping every packet of one direction would stop the other's replies too.
            return [f"{chain}{peer} tcp flags & (syn | ack) == syn"]
        case Loss():
            # TCP knows of a packet dropped on its way out, and sends it again at no cost.
            kept = _LOSS_STEPS - max(round(entry.share * _LOSS_STEPS), 1)
            return [f"input numgen random mod {_LOSS_STEPS} >= {kept}"]
    return []
