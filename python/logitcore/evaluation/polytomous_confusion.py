"""The confusion table of a polytomous outcome."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from logitcore._utils.report import Report, Reportable, format_number, format_values
from logitcore.data.table import read_table
from logitcore.data.values import as_labels, as_numbers
from logitcore.data.weights import WeightArgument
from logitcore.errors import DataError
from logitcore.evaluation.counts import cast_integral_counts
from logitcore.evaluation.sample import format_observations, read_complete_rows


@dataclass(frozen=True, repr=False, eq=False)
class PolytomousConfusion(Reportable):
    """The confusion table of a polytomous outcome, as returned by `confusion`.

    Attributes
    ----------
    table : DataFrame
        The weighted counts, with predicted levels in rows and observed levels in columns.
    has_sampling_weights : bool
        Whether the rows have sampling weights.

    Examples
    --------
    >>> import logitcore as lc
    >>> p = [[0.6, 0.3, 0.1], [0.2, 0.7, 0.1], [0.1, 0.2, 0.7], [0.5, 0.1, 0.4]]
    >>> lc.confusion(["a", "b", "c", "c"], p).accuracy
    0.75
    """

    table: pd.DataFrame
    has_sampling_weights: bool

    @property
    def nobs(self) -> float:
        """The number of rows used, or the sum of their frequency weights."""
        total = float(self.table.to_numpy().sum())
        return round(total) if self.has_sampling_weights else total

    @property
    def accuracy(self) -> float:
        """The fraction of correct predictions."""
        return float(np.trace(self.table) / self.table.to_numpy().sum())

    @property
    def error_rate(self) -> float:
        """The fraction of incorrect predictions."""
        return 1 - self.accuracy

    def summary(self) -> pd.DataFrame:
        """Tabulate the one-versus-rest rates.

        Returns
        -------
        DataFrame
            One row per level, with columns `sensitivity`, `specificity`, `ppv` and `npv`. A rate
            whose denominator is zero is NaN.
        """
        counts = self.table.to_numpy()
        true_positives = pd.Series(counts.diagonal(), self.table.columns.rename("level"))
        observed, predicted = counts.sum(axis=0), counts.sum(axis=1)
        total = observed.sum()
        true_negatives = true_positives + total - observed - predicted
        return pd.DataFrame(
            {
                "sensitivity": true_positives / observed,
                "specificity": true_negatives / (total - observed),
                "ppv": true_positives / predicted,
                "npv": true_negatives / (predicted.sum() - predicted),
            }
        )

    def _report(self) -> Report:
        observations = format_observations(self.nobs, self.has_sampling_weights)
        header = {"Observations": observations, "Accuracy": format_number(self.accuracy)}
        return Report("Confusion table", header, {"": self.table, "Rates": self.summary()})


def compute_polytomous_confusion(
    y: object, p: object, weighting: WeightArgument
) -> PolytomousConfusion:
    """Predict each row's most probable level. Array columns follow the sorted levels of `y`."""
    table = read_table(p, "p")
    columns = {f"p[{k}]": table.get_column(k) for k in range(len(table.names))}
    if isinstance(p, pd.DataFrame):
        columns = {name: p.iloc[:, k] for k, name in enumerate(columns)}  # with their index
    used, weights = read_complete_rows(y, columns, weighting)
    observed = as_labels(used.pop("y"))
    levels = present = observed.find_present_levels()
    if isinstance(p, pd.DataFrame):
        levels = tuple(p.columns)
    elif not table.is_array:  # The column names of this table type are always strings.
        level_by_name = {str(level): level for level in present}
        levels = tuple(level_by_name.get(name, name) for name in table.names)
    if len(set(levels)) != len(columns) or not set(present) <= set(levels):
        raise DataError(
            f"p must have one column for each level of y ({format_values(present)}), but its"
            f" columns are {format_values(table.names)}"
        )
    predicted = np.argmax([as_numbers(values, name) for name, values in used.items()], axis=0)
    index, size = pd.Index(levels, name="predicted"), len(levels)
    cells = predicted * size + observed.recode(levels).codes
    counts = np.bincount(cells, weights if weights.size else None, size**2).reshape(size, size)
    confusion_table = pd.DataFrame(counts, index, index.rename("observed"), dtype=float)
    return PolytomousConfusion(cast_integral_counts(confusion_table), weighting.is_sampling)
