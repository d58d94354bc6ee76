"""Each public use of a partitioned fit gives the whole table's answer, or is refused by name."""

import inspect
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import logitcore as lc
from support.partitioned_fits import (
    assert_same_fit,
    partition_table,
    passes,  # noqa: F401
    simulate_table,
    small_sample,  # noqa: F401
)

pytestmark = pytest.mark.usefixtures("small_sample")
FORMULA = "y ~ x + log(z) + g + is_heavy + is_long"
TABLE = simulate_table(2000).eval("is_heavy = 1 * (weight > 1)\nis_long = 1.0 * (trials > 4)")
TABLE.loc[1234, "is_long"] = 0.5  # The retained rows have only 0 and 1.
NEW = TABLE[:30]

# By the name of the attribute or plot that they use.
EQUAL_CALLS = {
    "conf_int": [lambda fit: fit.conf_int(method="wald")],
    "drop1": [lambda fit: fit.drop1()],
    "encode_rows": [lambda fit: fit.encode_rows(NEW)],
    "estimate_contrast": [
        lambda fit: fit.estimate_contrast("z", [2, 3], reference=1),
        lambda fit: fit.estimate_contrast("g"),
        lambda fit: fit.estimate_contrast("is_heavy"),
    ],
    "estimate_effect": [lambda fit: fit.estimate_effect("g", data=NEW)],
    "estimate_reri": [lambda fit: fit.estimate_reri({"is_heavy": (0, 1), "g": ("a", "f")})],
    "estimate_risks": [lambda fit: fit.estimate_risks("g", data=NEW)],
    "format_equation": [lambda fit: fit.format_equation(digits=4)],
    "format_table": [lambda fit: fit.format_table()],
    "lr_test": [lambda fit: str(fit.lr_test())],
    "odds_ratios": [lambda fit: fit.odds_ratios(per={"x": 10})],
    "predict": [lambda fit: fit.predict(NEW, interval=0.9)],
    "pseudo_r2": [lambda fit: fit.pseudo_r2()],
    "summary": [lambda fit: fit.summary()],
    "vif": [lambda fit: fit.vif()],
    "wald_test": [lambda fit: str(fit.wald_test("g"))],
    "with_prevalence": [lambda fit: str(fit.with_prevalence(0.1))],
    "pool_fits": [lambda fit: lc.pool_fits([fit, fit]).summary()[["coef", "se"]]],
    "plot.effect": [lambda fit: read_lines(lc.plot.effect(fit, "x", data=NEW))],
    "plot.forest": [lambda fit: read_lines(lc.plot.forest(fit))],
}
REFUSED_CALLS = {
    "conf_int": [lambda fit: fit.conf_int(method="profile")],
    "encode_rows": [lambda fit: fit.encode_rows()],
    "estimate_effect": [lambda fit: fit.estimate_effect("g")],
    "estimate_risks": [lambda fit: fit.estimate_risks("g")],
    "format_table": [
        lambda fit: fit.format_table(crude=True),
        lambda fit: fit.format_table(method="profile"),
    ],
    "influence": [lambda fit: fit.influence()],
    "lr_test": [
        lambda fit: fit.lr_test(lc.fit("y ~ x", TABLE)),
        lambda fit: lc.fit(f"{FORMULA} + exposure", TABLE).lr_test(fit),
    ],
    "margins": [lambda fit: fit.margins()],
    "odds_ratios": [lambda fit: fit.odds_ratios(method="profile")],
    "parallel_test": [lambda fit: fit.parallel_test()],
    "predict": [lambda fit: fit.predict()],
    "residuals": [lambda fit: fit.residuals()],
    "pool_fits": [
        lambda fit: lc.pool_fits([fit, fit]).margins(),
        lambda fit: lc.pool_fits([fit, fit]).format_table(crude=True),
    ],
    "plot.forest": [lambda fit: lc.plot.forest(fit, per="sd")],
    **{
        f"plot.{name}": [getattr(lc.plot, name)]
        for name in ("calibration", "decision_curve", "influence", "residuals", "roc")
    },
}
INTERNAL_METHODS = {
    "build_table_estimator",
    "check_not_prior",
    "copy_without_training_data",
    "from_fitted_model",
    "get_any_training_data",
    "get_training_data",
}
PROPERTIES = [
    name for name, _ in inspect.getmembers(lc.Fit, inspect.isdatadescriptor) if name[0] != "_"
]


@pytest.fixture
def fits():
    yield assert_same_fit(FORMULA, TABLE)
    plt.close("all")


def read_lines(ax):
    return np.concatenate([np.asarray(line.get_xydata(), float) for line in ax.lines])


def assert_equivalent(actual, expected):
    if isinstance(expected, pd.DataFrame | pd.Series):
        pd.testing.assert_frame_equal(pd.DataFrame(actual), pd.DataFrame(expected), rtol=1e-6)
    elif isinstance(expected, np.ndarray | float):
        assert_allclose(actual, expected, rtol=1e-6)
    else:
        assert actual == expected


def test_each_method_is_listed():
    methods = {name for name in dir(lc.Fit) if name[0] != "_"} - {*PROPERTIES, *INTERNAL_METHODS}
    assert methods - {"save"} <= {*EQUAL_CALLS, *REFUSED_CALLS}


def test_supported_calls_equal_those_in_memory(fits):
    for name, calls in EQUAL_CALLS.items():
        for call in calls:
            try:
                assert_equivalent(*map(call, fits))
            except Exception as error:
                error.add_note(name)
                raise


def test_other_calls_are_refused_without_a_pass(fits, passes):  # noqa: F811
    for calls in REFUSED_CALLS.values():
        for call in calls:
            with pytest.raises(ValueError, match=r"not supported for a partitioned table"):
                call(fits[0])
    assert not passes


def test_other_plots_take_no_fit(fits):
    for name in {f"plot.{name}" for name in lc.plot.__all__} - {*EQUAL_CALLS, *REFUSED_CALLS}:
        for fit in fits:
            with pytest.raises((ValueError, TypeError, AttributeError)):
                getattr(lc.plot, name.removeprefix("plot."))(fit)


def test_properties_equal_those_in_memory(fits):
    for name in set(PROPERTIES) - {"iterations", "spec"}:
        assert_equivalent(*(getattr(fit, name, None) for fit in fits))


def test_default_values_outside_the_range_are_refused_alike(fits):
    messages = []
    for fit in fits:
        with pytest.raises(ValueError, match="'x' ranges from") as error:
            fit.estimate_effect("x", data=NEW)
        messages.append(str(error.value))
    assert messages[0] == messages[1]


def test_table_of_a_separated_polytomous_fit():
    data = TABLE.assign(g=TABLE["g"].mask((TABLE["grade"] == 0) & (TABLE["x"] > 68), "rare"))
    fits = assert_same_fit("grade ~ x + g", data, family="cumulative", weights="weight")
    assert_equivalent(*(fit.format_table() for fit in fits))


def test_pickled_fit_can_take_further_passes(fits):
    assert_equivalent(pickle.loads(pickle.dumps(fits[0])).drop1(), fits[1].drop1())


def test_fit_of_a_query_with_a_lambda_is_picklable():
    frame = partition_table(simulate_table(600)).map_partitions(lambda rows: rows[rows["x"] > 40])
    fit = lc.fit("y ~ x + g", frame)
    assert_equivalent(pickle.loads(pickle.dumps(fit)).drop1(), fit.drop1())


@pytest.mark.parametrize("name", ["stepwise", "fit_path", "rjmcmc"])
def test_other_model_functions_refuse_a_partitioned_table(name):
    with pytest.raises(lc.DataError, match="data is a Dask DataFrame"):
        getattr(lc, name)(FORMULA, partition_table(TABLE))
