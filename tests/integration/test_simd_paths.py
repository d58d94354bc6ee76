"""Runs the kernel tests on each instruction set narrower than the detected one."""

import os
import subprocess
import sys

import pytest

import logitcore as lc
from support import TEST_DIRECTORY

INSTRUCTION_SETS = ["baseline", "avx2", "avx512"]


def run_python(instruction_set, *arguments):
    environment = os.environ | {"LOGITCORE_SIMD": instruction_set}
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("instruction_set", INSTRUCTION_SETS[: INSTRUCTION_SETS.index(lc.simd)])
def test_kernel_tests_pass_on_narrower_instruction_set(instruction_set):
    assert (
        run_python(instruction_set, "-c", "import logitcore; print(logitcore.simd)").stdout.strip()
        == instruction_set
    )
    result = run_python(
        instruction_set, "-m", "pytest", "-q", "-p", "no:cacheprovider", TEST_DIRECTORY / "kernels"
    )
    assert result.returncode == 0, result.stdout


def test_unknown_instruction_set_is_rejected():
    assert "LOGITCORE_SIMD is 'mmx'" in run_python("mmx", "-c", "import logitcore").stderr
