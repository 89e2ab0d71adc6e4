"""Work shared among threads, with results in order and a bounded number waiting."""

import functools
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import ParamSpec, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")

_AHEAD_PER_THREAD = 4


def one_blas_thread(step: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """For steps called from Python, where BLAS threads would compete with the step's own."""

    @functools.wraps(step)
    def limited(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        # The command sets this before numpy loads, which costs nothing.
        if os.environ.get("OPENBLAS_NUM_THREADS") == "1":
            return step(*args, **kwargs)
        from threadpoolctl import threadpool_limits

        with threadpool_limits(1, user_api="blas"):
            return step(*args, **kwargs)

    return limited


def map_in_order(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Generator[Result, None, None]:
    if threads == 1:
        yield from map(function, items)
        return
    waiting: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > _AHEAD_PER_THREAD * threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
