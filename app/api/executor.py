"""Keeps long work off the event loop, and native libraries to one thread."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from threadpoolctl import threadpool_limits

Result = TypeVar("Result")

# More threads would only compete with the event loop for the GIL. Workers are what scales.
_THREADS = 2


def use_one_thread() -> None:
    """BLAS and OpenMP size their pools from the host. OpenMP's limit is set for each thread."""
    threadpool_limits(1)


class Executor:
    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(_THREADS, "segue", initializer=use_one_thread)

    async def run(self, work: Callable[[], Result], *, cheap: bool = False) -> Result:
        """Cheap work runs at once, since handing it to a thread would cost more than it does."""
        if cheap:
            return work()
        return await asyncio.get_running_loop().run_in_executor(self._pool, work)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
