"""The engines of one cluster, of which any may fall silent."""

from collections.abc import Callable, Sequence
from concurrent import futures
from typing import Any, TypeVar

from slurmbed.base import parallel
from slurmbed.engine.client import Engine
from slurmbed.engine.errors import Unanswered, Wedged

T = TypeVar("T")

# A machine that has lost power refuses nothing, so only time tells. A busy engine is slow to
# answer a request, but not a ping.
PATIENCE, SHORT_PATIENCE, _BEFORE_PING = 15.0, 2.0, 1.0

_silent: set[str] = set()


class Elsewhere(Engine):
    """An engine whose address holds only on another machine."""

    def _address(self) -> str:
        raise OSError("that is its address on the machine that started the cluster")


class Fleet:
    """The first engine has the controller. The others are known by their numbers, from 1."""

    def __init__(self, engines: Sequence[Engine]) -> None:
        self.engines = tuple(engines)
        self.first, self.numbers = engines[0], range(len(engines))

    def ask(self, question: Callable[[Engine], T], patience: float = PATIENCE) -> dict[int, T]:
        """Return the answers of those that answer, by their numbers. One alone must."""
        if len(self.engines) == 1:
            return {0: question(self.first)}

        def answer_if_any(number: int) -> dict[int, T]:
            try:
                return {number: self.ask_one(number, question, patience)}
            except Unanswered:
                return {}

        answers = parallel.each(answer_if_any, self.numbers)
        return {number: answer for found in answers for number, answer in found.items()}

    def ask_one(
        self, number: int, question: Callable[[Engine], T], patience: float = PATIENCE
    ) -> T:
        """Return an engine's answer, or raise soon after it has fallen silent."""
        engine = self.engines[number]
        if len(self.engines) == 1:
            return question(engine)
        patience = SHORT_PATIENCE if engine.url in _silent else patience
        answer = parallel.aside(lambda: question(engine))
        try:
            while not futures.wait([answer], _BEFORE_PING).done:
                ping = parallel.aside(engine.ping)
                either: list[futures.Future[Any]] = [answer, ping]
                if not futures.wait(either, patience, futures.FIRST_COMPLETED).done:
                    raise self.silence(number)
                if not answer.done():
                    ping.result()
            _silent.discard(engine.url)
            return answer.result()
        except Unanswered as error:
            _silent.add(engine.url)
            # A machine that has lost power leaves connections that look open.
            engine.hang_up()
            if isinstance(error, Wedged):
                raise
            raise Unanswered(error.problem, _ADVICE) from None

    def silence(self, number: int) -> Unanswered:
        return Unanswered(f"the engine at {self.engines[number].url} does not answer.", _ADVICE)


_ADVICE = "The hosts on it are out of reach until it is back."
