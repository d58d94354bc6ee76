"""Data sets and reference values for the tests."""

import json
import os
import signal
import threading
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

import pandas as pd
import pytest

TEST_DIRECTORY = Path(__file__).parents[1]
FIXTURES = TEST_DIRECTORY / "fixtures"


def read_data(name):
    """A data set by file name. Those that may not be redistributed can be absent."""
    if name.startswith(("framingham", "salamanders")):
        directory = os.environ.get("LOGITCORE_DATA")
        if not directory or not (Path(directory) / name).exists():
            pytest.skip(f"set LOGITCORE_DATA to a directory that holds {name}")
        return pd.read_csv(Path(directory) / name)
    if name in ("heart.csv", "wells.csv"):
        return pd.read_csv(files("logitcore.datasets") / name)
    return pd.read_csv(FIXTURES / "data" / name)


def read_reference(topic):
    """The entries of a reference file, by id."""
    entries = json.loads((FIXTURES / "reference" / f"{topic}.json").read_text())["entries"]
    return {entry["id"]: entry for entry in entries}


def read_hard_cases():
    """The hard cases by name. `read_hard_case` gives each one's table."""
    cases = json.loads((FIXTURES / "hard-cases" / "cases.json").read_text())
    return {case["name"]: case for case in cases}


def read_hard_case(name):
    return pd.read_csv(FIXTURES / "hard-cases" / f"{name}.csv")


@contextmanager
def expect_keyboard_interrupt():
    """Interrupt the block from another thread, which can run only once the GIL is released."""
    timer = threading.Timer(0.1, signal.raise_signal, [signal.SIGINT])
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            yield
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, previous)
