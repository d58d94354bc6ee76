"""The default thread count, and the limit on BLAS threads during a study."""

import math
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from enum import IntEnum
from functools import cache
from pathlib import Path
from typing import Any

lazy from threadpoolctl import ThreadpoolController

from logitcore import _core
from logitcore._utils import task_context
from logitcore._utils.affinity import unbind_thread

_FILESYSTEM_ROOT = Path("/")
_blas_lock = threading.Lock()


class ThreadCount(IntEnum):
    """The core resolves `DEFAULT` each time that it starts a job large enough to use threads.

    Small calls therefore skip the lookup, and a result follows the current limits.
    """

    DEFAULT = 0


def get_default_thread_count() -> int:
    """Return the CPU count, capped by the cgroup quota, threadpoolctl and OMP_NUM_THREADS."""
    if context := task_context.get_current():
        return context.threads
    with unbind_thread():
        cpu_count = os.process_cpu_count() or 1
    count = min(cpu_count, _core.get_openmp_thread_limit(), *_read_cpu_quotas(_FILESYSTEM_ROOT))
    # OpenMP reads this variable only as it loads, and a build may lack OpenMP.
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(count, int(limit)) if limit.isdecimal() and int(limit) > 0 else count


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Run BLAS on one thread, unless a concurrent call has already set that limit.

    The limit can be process-wide, so a second call would save it as the value to restore.
    """
    with ExitStack() as stack:
        if _blas_lock.acquire(blocking=False):
            stack.callback(_blas_lock.release)
            stack.enter_context(_get_blas_controller().limit(limits=1))
        yield


@cache
def _read_cpu_quotas(filesystem_root: Path) -> list[int]:
    """Return the quotas of the process's cgroup and its ancestors, rounded up to whole CPUs.

    joblib and loky read only the mount's root, and take longer to import than a small call runs.
    """
    membership, quotas = filesystem_root / "proc/self/cgroup", []
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controllers, path = line.split(":", 2)
        if not controllers:  # cgroup v2
            mount, names = "sys/fs/cgroup", ["cpu.max"]
        elif "cpu" in controllers.split(","):
            mount, names = "sys/fs/cgroup/cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        group = Path(path.lstrip("/"))
        for ancestor in (group, *group.parents):
            with suppress(OSError):  # A container mounts only its own part of the hierarchy.
                directory = filesystem_root / mount / ancestor
                quota, period = " ".join((directory / name).read_text() for name in names).split()
                if quota.isdecimal():  # "max" and -1 mean no quota.
                    quotas.append(math.ceil(int(quota) / int(period)))
    return quotas


@cache
def _get_blas_controller() -> Any:
    return ThreadpoolController().select(user_api="blas")
