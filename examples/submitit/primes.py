"""What the jobs run. They import it from the work folder."""

import math
import socket


def count(start: int, stop: int) -> tuple[int, str]:
    """Return how many primes lie in a range, and the host that counted them."""
    candidates = range(max(start, 2), stop)
    found = sum(all(n % d for d in range(2, math.isqrt(n) + 1)) for n in candidates)
    return found, socket.gethostname()
