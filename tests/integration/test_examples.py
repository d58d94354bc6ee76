"""Run each example script with --quick, and check its output and saved figures."""

import re
import runpy
import sys

import matplotlib
import pandas as pd
import pytest
from matplotlib import pyplot

from support import TEST_DIRECTORY, read_data


@pytest.fixture
def run_example(tmp_path, monkeypatch, capsys):
    def run_script(name, *arguments):
        script = str(TEST_DIRECTORY.parent / "examples" / f"{name}.py")
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [script, "--quick", "--out", "out", *arguments])
        with matplotlib.rc_context({"savefig.dpi": 20, "figure.dpi": 20}):
            runpy.run_path(script, run_name="__main__")
        return capsys.readouterr().out, {path.stem for path in tmp_path.glob("out/*.png")}

    matplotlib.use("Agg")
    yield run_script
    pyplot.close("all")


def test_heart_example_reproduces_published_values(run_example):
    stdout, figure_names = run_example("heart")
    for expected in ("14.49", "16.618", "7.817", "0.04995", "0.3199", "0.9048"):
        assert expected in stdout
    assert {"roc", "forest", "density"} <= figure_names


def test_prediction_example_validates_and_states_its_model(run_example):
    stdout, figure_names = run_example("prediction_model")
    for expected in (r"auc +0\.6624", "observed_expected_ratio", "net_benefit", "with the knots"):
        assert re.search(expected, stdout)
    assert figure_names == {"calibration", "decision_curve"}


def test_aetiological_example_matches_r(run_example, tmp_path):
    """The crude and adjusted odds ratios of 400 against 60 are from R's glm with splines::ns."""
    stdout, figure_names = run_example("aetiological_study")
    assert re.search(r"400 +3\.85 \(3\.01-4\.94\) +5\.27 \(4\.06-6\.86\)", stdout)
    assert "5.27 (4.06-6.86)" in (tmp_path / "out" / "table.html").read_text("utf-8")
    assert figure_names == {"dose_response"}


def test_collinearity_example_writes_mse_table_and_figures(run_example):
    stdout, figure_names = run_example("collinearity")
    assert "Monte Carlo errors" in stdout
    assert figure_names == {"error_by_rho", "error_by_n"}
    assert len(pd.read_csv("out/mse.csv")) == 4 * 7


def test_framingham_example_reproduces_published_values(run_example, tmp_path):
    for name in ("framingham.csv", "framingham_folds.csv"):
        read_data(name).to_csv(tmp_path / name, index=False)
    stdout, figure_names = run_example(
        "framingham", "framingham.csv", "--folds", "framingham_folds.csv"
    )
    assert "3658 complete rows" in stdout
    for expected in (r"Intercept +-2\.263", r"Intercept +-2\.235", r"BIC +0\.7315"):
        assert re.search(expected, stdout)
    assert {"histograms", "inclusion", "auc_by_size"} <= figure_names
