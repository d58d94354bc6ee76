"""Runs a peer under another interpreter: R, or a Python version for which the peer has a build.

The peer's script receives a temporary directory as its last argument. It reads arrays from
`inputs/`, times itself so that start-up is excluded, and writes arrays to `outputs/`. An array
file is a sequence of float64 values: the number of dimensions, the shape, and the elements in
row-major order.

The peer interpreter imports this module too, so it must stay valid in Python 3.14.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from harness import pin_to_one_core

PYTHON_VARIABLE = "LOGITCORE_PEER_PYTHON"
_BENCH_DIRECTORY = Path(__file__).resolve().parent
_THREAD_POOLS = ("OMP", "OPENBLAS", "MKL", "NUMBA", "RAYON")


@dataclass(frozen=True)
class SubprocessPeer:
    """A script in `peers/`. `interpreter` exits with 0 on `probe_arguments` if it has `package`."""

    package: str
    script_name: str
    interpreter: str
    probe_arguments: tuple[str, ...]
    setup_hint: str

    @cached_property
    def is_available(self) -> bool:
        """Whether the interpreter has the package. If not, the first access prints a message."""
        if shutil.which(self.interpreter):
            probe = [self.interpreter, *self.probe_arguments]
            if subprocess.run(probe, capture_output=True, env=build_environment()).returncode == 0:
                return True
        print(f"{self.package}: skipped; {self.setup_hint}", file=sys.stderr)
        return False

    def run_script(self, *arguments: str, **inputs: ArrayLike) -> dict[str, np.ndarray]:
        """Run the script on one core with command-line `arguments`, and return its outputs."""
        script = _BENCH_DIRECTORY / "peers" / self.script_name
        with tempfile.TemporaryDirectory() as directory, pin_to_one_core():
            input_directory, output_directory = (
                Path(directory, "inputs"),
                Path(directory, "outputs"),
            )
            input_directory.mkdir()
            output_directory.mkdir()
            _write_arrays(input_directory, inputs)
            command = [self.interpreter, script, *arguments, directory]
            subprocess.run(command, stdout=subprocess.DEVNULL, env=build_environment(), check=True)
            return _read_arrays(output_directory)


def make_python_peer(
    package: str, script_name: str, variable: str = PYTHON_VARIABLE
) -> SubprocessPeer:
    interpreter = os.environ.get(variable, "")
    hint = f"set {variable} to a Python interpreter that can import it"
    return SubprocessPeer(package, script_name, interpreter, ("-c", f"import {package}"), hint)


def make_r_peer(package: str, script_name: str) -> SubprocessPeer:
    hint = "put an Rscript that can load it on the PATH"
    return SubprocessPeer(package, script_name, "Rscript", ("-e", f"library({package})"), hint)


def run_peer_main(function: Callable[..., Mapping[str, ArrayLike]]) -> None:
    """In a peer's Python script, call `function(*arguments, **inputs)` and write its outputs."""
    *arguments, directory = sys.argv[1:]
    outputs = function(*arguments, **_read_arrays(Path(directory, "inputs")))
    _write_arrays(Path(directory, "outputs"), outputs)


def build_environment() -> dict[str, str]:
    """Replace PYTHONPATH, whose packages may be built for this process's Python version."""
    thread_limits = {f"{pool}_NUM_THREADS": "1" for pool in _THREAD_POOLS}
    return os.environ | thread_limits | {"PYTHONPATH": str(_BENCH_DIRECTORY)}


def _write_arrays(directory: Path, arrays: Mapping[str, ArrayLike]) -> None:
    for name, value in arrays.items():
        array = np.asarray(value, dtype=float)
        with (directory / name).open("wb") as file:
            np.array([array.ndim, *array.shape], dtype=float).tofile(file)
            array.tofile(file)


def _read_arrays(directory: Path) -> dict[str, np.ndarray]:
    arrays = {}
    for path in directory.iterdir():
        with path.open("rb") as file:
            dimension_count = int(np.fromfile(file, count=1)[0])
            shape = np.fromfile(file, count=dimension_count).astype(int)
            arrays[path.name] = np.fromfile(file).reshape(shape)
    return arrays
