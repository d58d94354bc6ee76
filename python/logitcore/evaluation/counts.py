"""Ratios and tables of counts, which weights can make fractional."""

import math
from collections.abc import Mapping

import pandas as pd


def compute_ratio(numerator: float, denominator: float) -> float:
    """Divide non-negative numbers. A zero `denominator` gives infinity, or NaN for 0 / 0."""
    if denominator > 0:
        return numerator / denominator
    return math.inf if numerator > 0 else math.nan


def build_count_table(rows: Mapping[str, tuple[float, ...]]) -> pd.DataFrame:
    """Build a table of each row's event and non-event counts."""
    table = pd.DataFrame(list(rows.values()), index=list(rows), columns=["event", "non-event"])
    return cast_integral_counts(table)


def cast_integral_counts(counts: pd.DataFrame) -> pd.DataFrame:
    """Return `counts` as int64 if all of them are exact integers."""
    values = counts.to_numpy()
    return counts.astype("int64") if ((values % 1 == 0) & (values < 2**53)).all() else counts


def tabulate_association(result: object) -> pd.DataFrame:
    """Return the measures of association of a two-by-two `result`, with their intervals."""
    names = ["relative_risk", "odds_ratio", "risk_difference"]
    rows = [(getattr(result, name), *getattr(result, f"{name}_interval")) for name in names]
    return pd.DataFrame(rows, names, ["estimate", "lower", "upper"])
