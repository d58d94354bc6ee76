"""Loads the core, and with it the OpenMP runtime, which reads its settings once.

OMP_WAIT_POLICY defaults to "passive". Each call starts its own threads, and a new thread often
starts on its parent's CPU, where a spin-wait would block the parent for milliseconds.
"""

import importlib
import os

from logitcore._utils.affinity import get_bound_cpus, unbind_thread

_WAIT_POLICY_VARIABLE = "OMP_WAIT_POLICY"


def _load_core() -> None:
    has_policy = _WAIT_POLICY_VARIABLE in os.environ
    os.environ.setdefault(_WAIT_POLICY_VARIABLE, "passive")
    try:
        with unbind_thread():
            importlib.import_module("logitcore._core")
    finally:
        get_bound_cpus.cache_clear()  # The core's runtime adds its places.
        if not has_policy:
            del os.environ[_WAIT_POLICY_VARIABLE]


_load_core()
