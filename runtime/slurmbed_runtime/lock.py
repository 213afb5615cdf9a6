"""A readers-writer lock that does without `threading`, which is slow to import."""

from _thread import allocate_lock


class SharedLock:
    """Held by any number of readers, or by the one writer."""

    def __init__(self) -> None:
        self.writer = allocate_lock()
        self._counting = allocate_lock()
        self._readers = 0

    def __enter__(self) -> None:
        with self._counting:
            if self._readers == 0:
                self.writer.acquire()
            self._readers += 1

    def __exit__(self, *_: object) -> None:
        with self._counting:
            self._readers -= 1
            if self._readers == 0:
                self.writer.release()
