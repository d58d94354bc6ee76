"""The arguments of a model function that have one value per row, such as `y` and `weights`."""

from collections.abc import Hashable, Mapping
from dataclasses import replace

import numpy as np

from logitcore._utils.array_types import Floats, Indices
from logitcore.data.outcome import Outcome, code_classes, code_counts, find_non_integers
from logitcore.data.proportions import is_proportion, recover_counts
from logitcore.data.rows import (
    NonfiniteEntries,
    RowSelection,
    check_frequencies,
    raise_for_rows,
    select_rows,
)
from logitcore.data.sampling_units import check_domain
from logitcore.data.survey_design import DOMAIN_ARGUMENT, WEIGHTS_ARGUMENT
from logitcore.data.table import Table
from logitcore.data.text import code_groups
from logitcore.data.values import Values, as_numbers, take
from logitcore.data.weights import WEIGHT_KEYWORDS
from logitcore.errors import DataError

# A zero in one of these excludes its row.
_FREQUENCY_ARGUMENTS = (*WEIGHT_KEYWORDS, "trials", WEIGHTS_ARGUMENT, DOMAIN_ARGUMENT)


class RowArguments:
    """Each argument is a vector, a column name or, except for `y`, None."""

    def __init__(self, table: Table, arguments: Mapping[str, object]) -> None:
        self.index = table.index
        self.column_arguments = {k for k, value in arguments.items() if isinstance(value, str)}
        self.named_values = {
            argument: table.read_argument(value, argument)
            for argument, value in arguments.items()
            if value is not None or argument == "y"
        }
        if DOMAIN_ARGUMENT in self.named_values:
            check_domain(*self.named_values[DOMAIN_ARGUMENT], self.index)

    def select_rows(
        self,
        variables: Mapping[str, Values],
        sparse_entries: NonfiniteEntries | None = None,
        allows_empty: bool = False,
    ) -> RowSelection:
        """Select the rows of nonzero frequency where `variables` and the arguments are present."""
        columns, is_excluded = dict(variables), None
        for argument, (name, values) in self.named_values.items():
            is_variable = argument in self.column_arguments and name in variables
            has_name_conflict = name in columns and not is_variable
            columns[f"the argument {argument}" if has_name_conflict else name] = values
            if argument in _FREQUENCY_ARGUMENTS:
                description = argument if name == argument else f"{argument} ({name!r})"
                is_zero = check_frequencies(as_numbers(values, name), description, self.index)
                if is_zero is not None:
                    is_excluded = is_zero if is_excluded is None else is_excluded | is_zero
        return select_rows(columns, self.index, is_excluded, sparse_entries, allows_empty)

    def copy_numbers(self, argument: str, rows: Indices | None = None) -> Floats | None:
        """Return a float64 copy of an argument's values, or None if it was not passed."""
        if argument not in self.named_values:
            return None
        name, values = self.named_values[argument]
        return np.array(take(as_numbers(values, name), rows))

    def code_groups(self, argument: str, rows: Indices | None) -> Indices | None:
        """Return consecutive codes for an argument's labels, or None if it was not passed."""
        if argument not in self.named_values:
            return None
        name, values = self.named_values[argument]
        return code_groups(take(values, rows), name)

    def copy_group_labels(
        self, argument: str, rows: Indices | None, codes: Indices | None
    ) -> Values | None:
        """Return the label of each of the `codes` from `code_groups`."""
        if codes is None:
            return None
        first_rows = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
        return take(
            self.named_values[argument][1], first_rows if rows is None else rows[first_rows]
        )

    def code_clusters(self, rows: Indices | None) -> Indices | None:
        if (codes := self.code_groups("cluster", rows)) is not None and not codes.any():
            name, _ = self.named_values["cluster"]
            raise DataError(f"cluster needs at least two groups, but {name!r} has one")
        return codes

    def code_binomial_outcome(
        self, values: Values, name: str, event: Hashable, rows: Indices | None
    ) -> Outcome:
        """Code `rows` of `values` as two classes or, with `trials`, as counts of successes."""
        if (trials := self.copy_numbers("trials")) is None:
            return code_classes(take(values, rows), name, event)
        if event is not None:
            raise DataError(f"event= cannot be combined with trials=, as {name!r} counts successes")
        successes = as_numbers(values, name)
        for argument in self.named_values.keys() & {WEIGHTS_ARGUMENT, DOMAIN_ARGUMENT}:
            # A row that only defines a sampling unit may hold any code.
            successes = np.where(self.copy_numbers(argument) == 0, np.nan, successes)
        index, used_trials = (
            self.index if rows is None else self.index.take(rows),
            take(trials, rows),
        )
        raise_for_rows(
            find_non_integers(used_trials, used_trials), index, "trials is not a whole number"
        )
        # Check all rows, so that the outcome's meaning does not depend on those that are dropped,
        # and successes with zero trials raise an error.
        if is_proportion(successes):
            counts = recover_counts(take(successes, rows), used_trials, name, index)
            return replace(code_counts(counts, used_trials, name, index), is_proportion=True)
        excess = np.flatnonzero(np.rint(successes) > np.rint(trials))
        problem = f"the outcome {name!r} has more successes than trials"
        raise_for_rows(excess, self.index, problem, "If it is a percentage, divide it by 100")
        return code_counts(take(successes, rows), used_trials, name, index)
