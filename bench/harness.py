"""Timing functions and the Markdown table of results.

The peer interpreter imports this module too, so it must stay valid in Python 3.14.
"""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from threadpoolctl import threadpool_limits

Call = Callable[[], object]
_SECONDS_PER_UNIT = {"ns": 1e-9, "µs": 1e-6, "ms": 1e-3}


@dataclass(frozen=True)
class Comparison:
    """One row of the results table: a measurement of logitcore and of a baseline, in `unit`."""

    label: str
    value: float
    baseline_name: str
    baseline_value: float
    unit: str

    @property
    def ratio(self) -> float:
        """The improvement factor, which exceeds 1 if logitcore outperforms the baseline."""
        if self.unit.endswith("/s"):
            return self.value / self.baseline_value
        return self.baseline_value / self.value


@dataclass(frozen=True)
class SelfTimedCall:
    """A baseline in a subprocess: `time_round` returns the seconds that the subprocess measured."""

    time_round: Callable[[], float]


@contextmanager
def pin_to_one_core() -> Iterator[None]:
    """Limit thread pools to one thread and, where supported, set the CPU affinity to one core.

    Threads and subprocesses that start inside the context inherit the affinity.
    """
    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
    with threadpool_limits(1):
        if cores:
            os.sched_setaffinity(0, {min(cores)})
        try:
            yield
        finally:
            if cores:
                os.sched_setaffinity(0, cores)


def run_timed[T](call: Callable[[], T]) -> tuple[T, float]:
    """Return the result of `call` and its wall time in seconds."""
    start = time.perf_counter()
    result = call()
    return result, time.perf_counter() - start


def time_once(call: Call) -> float:
    """Return the wall time of one call in seconds."""
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def time_best(call: Call, min_total_seconds: float = 0.5, min_repeats: int = 3) -> float:
    """Repeat `call` until both minimums are reached, and return its shortest time in seconds."""
    times: list[float] = []
    while len(times) < min_repeats or sum(times) < min_total_seconds:
        times.append(time_once(call))
    return min(times)


def time_round(call: Call | SelfTimedCall) -> float:
    """Return the shortest time of `call`, in seconds, in one round of `compare_times`."""
    if isinstance(call, SelfTimedCall):
        return call.time_round()
    return time_best(call, min_total_seconds=0.1, min_repeats=1)


def compare_times(
    label: str,
    call: Call,
    baselines: Mapping[str, Call | SelfTimedCall],
    unit: str = "ms",
    operation_count: int = 1,
) -> Comparison:
    """Compare the time per operation of `call` with that of the fastest of `baselines`.

    The calls are interleaved over three rounds, because a core's speed can drift.
    """
    calls, scale = [call, *baselines.values()], operation_count * _SECONDS_PER_UNIT[unit]
    with pin_to_one_core():
        rounds = [list(map(time_round, calls)) for _ in range(3)]
    value, *baseline_values = (min(times) / scale for times in zip(*rounds, strict=True))
    baseline_value, baseline_name = min(zip(baseline_values, baselines, strict=True))
    return Comparison(label, value, baseline_name, baseline_value, unit)


def compare_thread_counts(
    label: str, call: Callable[..., object], round_count: int = 7
) -> Comparison:
    """Compare `call(threads=2)` with `call(threads=1)`, interleaved over `round_count` rounds."""
    calls = [partial(call, threads=thread_count) for thread_count in (2, 1)]
    rounds = [list(map(time_once, calls)) for _ in range(round_count)]
    parallel_ms, serial_ms = (1e3 * min(times) for times in zip(*rounds, strict=True))
    return Comparison(f"{label}, two threads", parallel_ms, "one thread", serial_ms, "ms")


def print_table(title: str, comparisons: Iterable[Comparison]) -> None:
    print(f"\n{title.strip()}\n")
    print("| Benchmark | logitcore | Baseline | Baseline result | Ratio |\n|---|---|---|---|---|")
    for row in comparisons:
        cells = [
            row.label.ljust(44),
            f"{_format_number(row.value)} {row.unit}".rjust(14),
            row.baseline_name.ljust(18),
            f"{_format_number(row.baseline_value)} {row.unit}".rjust(14),
        ]
        print(f"| {' | '.join(cells)} | {_format_number(row.ratio):>5}x |", flush=True)


def _format_number(value: float) -> str:
    """Format `value` with three significant digits."""
    return f"{float(f'{value:.3g}'):,.0f}" if value >= 99.95 else f"{value:#.3g}"
