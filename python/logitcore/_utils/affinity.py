"""CPU affinity under OpenMP thread binding.

With OMP_PROC_BIND, each OpenMP runtime binds the thread that loads it to its first place. New
threads, child processes and runtimes loaded later inherit that affinity, and see one core.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
lazy import ctypes

lazy from threadpoolctl import ThreadpoolController

_BINDING_VARIABLES = ("OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY")


@cache
def get_bound_cpus() -> frozenset[int]:
    """Return the CPUs in the places of every loaded OpenMP runtime; empty without binding."""
    if not _is_binding_configured():
        return frozenset()
    cpus: set[int] = set()
    for controller in ThreadpoolController().select(user_api="openmp").lib_controllers:
        runtime = controller.dynlib
        for place in range(runtime.omp_get_num_places()):
            cpu_ids = (ctypes.c_int * runtime.omp_get_place_num_procs(place))()
            runtime.omp_get_place_proc_ids(place, cpu_ids)
            cpus.update(cpu_ids)
    return frozenset(cpus)


@contextmanager
def unbind_thread() -> Iterator[None]:
    """Let the calling thread use all of OpenMP's places, then restore its affinity."""
    if not _is_binding_configured():
        yield
        return
    original = os.sched_getaffinity(0)
    try:
        os.sched_setaffinity(0, get_bound_cpus() or original)
        yield
    finally:
        os.sched_setaffinity(0, original)


def _is_binding_configured() -> bool:
    return sys.platform == "linux" and any(name in os.environ for name in _BINDING_VARIABLES)
