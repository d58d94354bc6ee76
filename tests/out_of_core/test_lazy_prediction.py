"""Predictions for Dask DataFrames and polars LazyFrames, compared with those in memory."""

import cloudpickle
import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest

import logitcore as lc

ROW_COUNT = 6000
FORMULA = "y ~ x * g + np.log(amount)"


def build_table(row_count=ROW_COUNT, seed=0):
    generator = np.random.default_rng(seed)
    table = pd.DataFrame({name: generator.normal(size=row_count) for name in ("x", "o", "unused")})
    table["amount"] = generator.lognormal(size=row_count)
    table["g"] = generator.choice(list("abc"), row_count)
    table["site"] = generator.integers(30, size=row_count)
    latent = table["x"] + np.sin(table["site"]) + generator.logistic(size=row_count)
    table["y"] = (latent > 0).astype(int)
    table["grade"] = np.array(["low", "mid", "top"])[np.digitize(latent, [-1, 1])]
    return table


TABLE = build_table()
NEW = build_table(60, seed=1).set_axis(pd.Index(np.arange(60) * 3 + 7, name="id"))
NEW.loc[NEW.index[5], "x"] = np.nan


def build_pooled_fit():
    tables = [TABLE.assign(x=TABLE["x"] + shift * TABLE["o"]) for shift in (0, 0.1, 0.2)]
    return lc.pool_fits(lc.fit(FORMULA, table, cluster="site") for table in tables)


def sample_mixed_posterior():
    return lc.mcmc("y ~ x + (1 | site)", TABLE[:300], 300, prior_only=True, chains=1, seed=0)


INTERVAL, LINK, CLASS = {"interval": 0.9}, {"type": "link"}, {"type": "class"}
CASES = {
    "fit": (lambda: lc.fit(FORMULA, TABLE), [{}, INTERVAL, LINK, CLASS]),
    "columns": (lambda: lc.fit(TABLE[["x", "amount"]], TABLE["y"] == 1), [{}, CLASS]),
    "intercept": (lambda: lc.fit("y ~ 1", TABLE), [{}]),
    "offset": (
        lambda: lc.fit("y ~ x + offset(amount / 9)", TABLE, offset="o"),
        [{}, {"offset": "x"}],
    ),
    "clusters": (lambda: lc.fit(FORMULA, TABLE, cluster="site"), [INTERVAL]),
    "ridge": (lambda: lc.fit(FORMULA, TABLE, penalty=lc.Ridge(2), link="probit"), [INTERVAL]),
    "lasso": (lambda: lc.fit(FORMULA, TABLE, penalty=lc.Lasso(0.01)), [{}]),
    "path": (lambda: lc.fit_path(FORMULA, TABLE), [{}, {"strength": 0.0123}]),
    "pooled": (build_pooled_fit, [INTERVAL]),
    "multinomial": (
        lambda: lc.fit("grade ~ x + g", TABLE, family="multinomial"),
        [{}, INTERVAL, LINK, CLASS],
    ),
    "laplace": (lambda: lc.laplace(FORMULA, TABLE), [INTERVAL | {"stat": "median"}]),
    "mixed": (
        lambda: lc.fit("y ~ x + (1 | site)", TABLE),
        [{}, {"random_effects": "zero"}, INTERVAL | {"random_effects": "marginal"}],
    ),
    "mixed posterior": (sample_mixed_posterior, [INTERVAL]),
}


@pytest.fixture(autouse=True)
def use_synchronous_scheduler():
    with dask.config.set(scheduler="synchronous"):
        yield


def assert_same_values(actual, expected):
    actual, expected = pd.DataFrame(actual), pd.DataFrame(expected)
    assert (actual.isna().to_numpy() == expected.isna().to_numpy()).all()
    actual, expected = (x.dropna().to_numpy() for x in (actual, expected))
    if expected.dtype == float:
        np.testing.assert_allclose(actual.astype(float), expected, rtol=1e-10)
    else:
        assert actual.tolist() == expected.tolist()


@pytest.mark.parametrize("case", CASES)
def test_lazy_predictions_equal_those_in_memory(case):
    build_result, option_sets = CASES[case]
    result, frame = build_result(), dd.from_pandas(NEW, npartitions=4)
    is_kept = ~NEW.index.isin(NEW.index[15:30])
    frame = frame[~frame["o"].isin(list(NEW["o"][~is_kept]))]  # One partition becomes empty.
    for options in option_sets:
        expected = result.predict(NEW[is_kept], **options)
        lazy = result.predict(frame, **options)
        actual = lazy.compute()
        assert type(actual) is type(expected)
        assert all(a.equals(b) for a, b in zip(actual.axes, expected.axes, strict=True))
        assert lazy.divisions == frame.divisions
        dd.utils.assert_eq(lazy, actual)  # This compares each partition with the metadata.
        assert_same_values(actual, expected)

        query = result.predict(pl.from_pandas(NEW[is_kept]).lazy(), **options)
        collected = query.collect()
        assert collected.schema == query.collect_schema()
        assert_same_values(collected.to_pandas(), expected)


@pytest.mark.parametrize("case", ["fit", "clusters", "ridge", "lasso", "pooled", "mixed"])
def test_graph_holds_no_training_rows(case):
    build_result, option_sets = CASES[case]
    lazy = build_result().predict(dd.from_pandas(NEW[:3], npartitions=1), **option_sets[-1])
    assert len(cloudpickle.dumps(dict(lazy.optimize().dask))) < 4 * ROW_COUNT


@pytest.mark.filterwarnings("ignore::logitcore.SeparationWarning")
def test_graph_of_a_separated_fit_holds_only_the_constraints_that_bound_its_cone():
    fit = lc.fit("y ~ x + o", TABLE.assign(y=TABLE["x"] > TABLE["o"]))
    new = NEW.assign(o=NEW["x"] + np.resize([-1, 1], len(NEW)))
    lazy = fit.predict(dd.from_pandas(new[["x", "o"]], npartitions=1))
    assert len(cloudpickle.dumps(dict(lazy.optimize().dask))) < 4 * ROW_COUNT
    assert_same_values(lazy.compute(), fit.predict(new))


@pytest.mark.parametrize("name", ["*", "^x.*$"])
def test_lazy_frame_column_name_is_no_pattern(name):
    table = TABLE.rename(columns={"x": name})
    fit = lc.fit(table[[name, "o"]], table["y"])
    actual = fit.predict(pl.from_pandas(table).lazy()).collect()
    assert_same_values(actual.to_pandas(), fit.predict(table))


def test_call_reads_nothing_and_compute_reads_only_the_used_columns():
    requests = []

    def read_partition(index, columns=None):
        requests.append(columns)
        return NEW[30 * index : 30 * index + 30][columns]

    frame = dd.from_map(read_partition, range(2), meta=NEW[:0])
    lazy = lc.fit(FORMULA, TABLE).predict(frame)
    assert not requests
    lazy.compute()
    assert [sorted(columns) for columns in requests] == [["amount", "g", "x"]] * 2


def test_lazy_frame_columns_are_named_and_can_be_queried(tmp_path):
    pl.from_pandas(NEW).write_parquet(tmp_path / "new.parquet", row_group_size=10)
    frame, fit = pl.scan_parquet(tmp_path / "new.parquet"), CASES["multinomial"][0]()
    query, expected = fit.predict(frame, interval=0.9), fit.predict(NEW, interval=0.9)
    assert query.collect_schema().names()[:4] == [
        "estimate_low",
        "estimate_mid",
        "estimate_top",
        "lower_low",
    ]
    assert "PROJECT 2/" in query.explain()
    selected = query.filter(pl.col("lower_top") < 0.3).select("upper_mid").head(9)
    expected = expected[expected["lower", "top"] < 0.3]["upper", "mid"][:9]
    assert_same_values(selected.collect(engine="streaming").to_pandas(), expected)


def test_error_gives_the_row_index_in_the_lazy_frame(tmp_path):
    new = NEW.assign(x=np.where(np.arange(len(NEW)) == 47, np.inf, 0))
    pl.from_pandas(new).write_parquet(tmp_path / "new.parquet", row_group_size=10)
    query = lc.fit(FORMULA, TABLE).predict(pl.scan_parquet(tmp_path / "new.parquet"))
    with pytest.raises(lc.DataError, match="'x' is infinite in row 47"):
        query.collect(engine="streaming")


def test_unseen_levels_follow_the_option():
    fit, new = lc.fit(FORMULA, TABLE), NEW.replace({"g": {"c": "z"}})
    frame = dd.from_pandas(new, npartitions=3)
    for unseen in "nan", "average":
        expected = fit.predict(new, unseen=unseen)
        assert_same_values(fit.predict(frame, unseen=unseen).compute(), expected)
    with pytest.raises(lc.DataError, match="'z'"):
        fit.predict(frame).compute()
    with pytest.raises(lc.DataError, match="'z'"):
        fit.predict(pl.from_pandas(new).lazy()).collect()


@pytest.mark.parametrize("frame", [dd.from_pandas(NEW, npartitions=2), pl.from_pandas(NEW).lazy()])
def test_invalid_arguments_raise_at_the_call(frame):
    with pytest.raises(lc.DataError, match="new has no column 'renamed'"):
        lc.fit("y ~ renamed", TABLE.assign(renamed=TABLE["x"])).predict(frame)
    fit = lc.fit("y ~ x", TABLE, offset="o")
    with pytest.raises(lc.DataError, match="offset must be a column name"):
        fit.predict(frame, offset=NEW["o"].to_numpy())
    with pytest.raises(ValueError, match="type must be"):
        fit.predict(frame, "odds")
    with pytest.raises(ValueError, match="random_effects='conditional' needs the training rows"):
        CASES["mixed"][0]().predict(frame, interval=0.9)
    with pytest.raises(lc.DataError, match="in memory"):
        lc.laplace("y ~ x", TABLE).predict_draws(frame)
