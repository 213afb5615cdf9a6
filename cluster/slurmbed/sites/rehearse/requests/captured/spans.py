"""How much a request has of what each limit counts, and whether that breaks the limit."""

from collections.abc import Iterator, Mapping

from slurmbed.sites.rehearse.requests.captured.room import ANY, Span
from slurmbed.sites.rehearse.requests.captured.rules import Bound, Rules

_NONE: Span = (0, 0)


def limit_spans(
    rules: Rules, spans: Mapping[str, Span] | None, counts: Mapping[str, int]
) -> Iterator[tuple[Bound, Span]]:
    """Yield each limit, with how much a request has of what it counts, for each minute if so."""
    whole = bool(rules.pool and rules.pool.whole)

    def span_of(name: str) -> Span:
        if spans is None:
            return ANY
        if name.startswith("billing"):
            weights = rules.weights or (("cpu", 1),)
            highs = ((weight, span_of(own)[1]) for own, weight in weights)
            return 0, sum(weight * high for weight, high in highs if weight and high)
        if name.startswith("license/"):
            return ANY if counts["licenses"] else _NONE
        if name.startswith("gres/") and name not in spans:
            # Slurm chooses the type, and a job with whole nodes has all their resources.
            untyped = name.partition(":")[0] + (" each" if name.endswith(" each") else "")
            return ANY if whole else (0, spans.get(untyped, _NONE)[1])
        return spans.get(name, _NONE)

    for limit in rules.limits:
        if limit.of == "time":
            yield limit, (1, 1)
        elif limit.of in ("jobs", "queued", "index"):
            yield limit, (counts.get(limit.of, 0),) * 2
        else:
            is_scaled = rules.scaled and limit.in_database
            yield limit, ANY if is_scaled else span_of(limit.of.removesuffix(" minutes"))


def is_broken(limit: Bound, span: Span) -> bool | None:
    """Say whether an amount breaks a limit, or None if its span does not tell."""
    low, high = span
    if limit.is_least:
        return False if low >= limit.value else True if high < limit.value else None
    return False if high <= limit.value else True if low > limit.value else None
