"""Run replays side by side: on each core of an engine, and then on those of the next."""

import contextlib
import random
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

from slurmbed.base import parallel
from slurmbed.base.errors import SpecError
from slurmbed.engine import discovery
from slurmbed.engine.client import Engine
from slurmbed.sites.controller.container import LoneController, lone_controller
from slurmbed.sites.controller.sides import SiteUnderTest
from slurmbed.sites.replay import demands, inside
from slurmbed.sites.replay.records import Schedule
from slurmbed.sites.workload.records import Workload


class Task(NamedTuple):
    """`run` gets a controller for `site`, and the CPU that its slurmctld is to have."""

    site: SiteUnderTest
    run: Callable[[LoneController, int], Schedule]


class _Slot(NamedTuple):
    url: str
    cpu: int


def run_all(
    tasks: Sequence[Task],
    urls: Sequence[str | None],
    workload: Workload,
    progress: Callable[[float], None],
) -> list[Schedule]:
    """Return each task's schedule. An engine is used only if those before it are full."""
    engines, sites = _connect(urls), [task.site for task in tasks]
    slots = chain.from_iterable(
        _slots(engine, demands.at_once(sites, workload, engine, engines[0])) for engine in engines
    )
    free, waiting = deque(islice(slots, len(tasks))), deque(enumerate(tasks))
    running: dict[Future[Schedule], tuple[int, _Slot, contextlib.ExitStack]] = {}
    shares, schedules = [0.0] * len(tasks), {}

    def tell(index: int, share: float) -> None:
        shares[index] = share
        progress(sum(shares) / len(shares))

    # The containers are this thread's, so that Ctrl-C removes them all.
    with contextlib.ExitStack() as stack:
        while waiting or running:
            while waiting and free:
                (index, task), slot = waiting.popleft(), free.popleft()
                own = stack.enter_context(contextlib.ExitStack())
                lone = own.enter_context(
                    lone_controller(task.site.spec, slot.url, inside, builder=engines[0])
                )
                lone.on_progress = partial(tell, index)
                running[parallel.aside(partial(task.run, lone, slot.cpu))] = index, slot, own
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                index, slot, own = running.pop(future)
                schedules[index] = future.result()
                tell(index, 1)
                own.close()
                free.append(slot)
    return [schedules[index] for index in range(len(tasks))]


def _connect(urls: Sequence[str | None]) -> list[Engine]:
    first, *others = engines = [discovery.connect(url) for url in urls]
    for other in others:
        if (kind := other.architecture()) != (own := first.architecture()):
            kinds = f"{first.url} is {own}, and {other.url} {kind}"
            raise SpecError(f"all engines run the same image, but {kinds}")
    return engines


def _slots(engine: Engine, count: int) -> list[_Slot]:
    # Other replays may be running on the same machine.
    first = random.randrange(1 << 16)
    return [_Slot(engine.url, first + number) for number in range(count)]
