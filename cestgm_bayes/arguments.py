"""Checks on the arguments that many functions share: whole numbers, seeds and executors."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol

import numpy as np

from cestgm_bayes.errors import InputError

type Seed = int | Sequence[int] | np.random.SeedSequence | np.random.Generator | None


class Executor(Protocol):
    """As much of `concurrent.futures.Executor` as is used."""

    def submit(self, function: Callable[..., Any], /, *arguments: Any) -> Any: ...


def is_whole(value: Any) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def whole_number(value: Any, what: str, least: int | None = 1) -> int:
    if not is_whole(value) or (least is not None and value < least):
        limit = "" if least is None else f", {least} or more"
        raise InputError(f"{what} must be a whole number{limit}, not {value!r}.")
    return int(value)


def generator(random_seed: Seed) -> np.random.Generator:
    try:
        return np.random.default_rng(random_seed)
    except (TypeError, ValueError):
        raise InputError(
            f"random_seed must be a whole number from 0 or a Generator, not {random_seed!r}."
        ) from None


def seed_streams(random_seed: Seed, count: int) -> list[np.random.SeedSequence]:
    """A stream for each task, so that the draws do not depend on who makes them."""
    return np.random.SeedSequence(generator(random_seed).integers(2**63, size=2).tolist()).spawn(count)


def require_executor(executor: Any) -> None:
    if executor is not None and not hasattr(executor, "submit"):
        raise InputError("executor needs a submit method, like concurrent.futures.ProcessPoolExecutor().")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_tasks[T](
    executor: Executor | None, function: Callable[..., T], tasks: Iterable[tuple[Any, ...]], threaded: bool
) -> list[T]:
    """`function(*task)` for each task, in order. Without an executor: here, or on a thread for each core."""
    require_executor(executor)
    if executor is not None:
        futures = [executor.submit(function, *task) for task in tasks]
        return [future.result() for future in futures]
    if not threaded:
        return [function(*task) for task in tasks]
    threads = ThreadPoolExecutor(usable_cores())
    try:
        return run_tasks(threads, function, tasks, False)
    finally:
        threads.shutdown(cancel_futures=True)
