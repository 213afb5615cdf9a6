"""Do one thing to many hosts at once."""

import threading
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_WIDTH = 16


def each(action: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Return `action` of every item, starting in order.

    After a failure or Ctrl-C nothing more starts, and all that did start has ended.
    """
    pool = ThreadPoolExecutor(_WIDTH)
    try:
        return list(pool.map(action, items))
    finally:
        pool.shutdown(cancel_futures=True)


def each_if_many(action: Callable[[T], R], items: Collection[T]) -> list[R]:
    """As `each`, but a single item stays in this thread, where Ctrl-C reaches it."""
    return each(action, items) if len(items) > 1 else list(map(action, items))


def aside(action: Callable[[], R], into: Future[R] | None = None) -> Future[R]:
    """Start `action` in a thread that the process does not wait for when it ends.

    A caller that needs the future even if Ctrl-C interrupts this call gives its own as `into`.
    """
    future = into or Future()

    def run() -> None:
        try:
            future.set_result(action())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
