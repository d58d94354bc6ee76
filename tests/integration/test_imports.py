import subprocess
import sys

import pytest

import logitcore as lc


def test_import_loads_no_slow_or_optional_modules():
    code = "import sys, logitcore; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "logitcore.results" in loaded
    assert not {"arviz", "formulaic", "matplotlib", "polars", "scipy.stats", "sklearn"} & {*loaded}


@pytest.mark.parametrize("policy", [None, "active"])
def test_import_does_not_modify_environment(policy, monkeypatch):
    monkeypatch.delenv("OMP_WAIT_POLICY", raising=False)
    if policy:
        monkeypatch.setenv("OMP_WAIT_POLICY", policy)
    code = "import os, logitcore; print(os.getenv('OMP_WAIT_POLICY'))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == str(policy)


def test_missing_extra_raises_import_error_with_install_command(monkeypatch):
    for module in ("arviz", "sklearn"):
        monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delitem(sys.modules, "logitcore.sklearn", raising=False)
    with pytest.raises(ImportError, match=r'pip install "logitcore\[sklearn\]"'):
        import logitcore.sklearn  # noqa: F401
    with pytest.raises(ImportError, match=r'pip install "logitcore\[arviz\]"'):
        lc.laplace("heart ~ age", lc.datasets.heart()).to_arviz()
