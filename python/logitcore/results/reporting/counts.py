"""The numbers of events and observations in the rows of a table."""

from collections.abc import Sequence

import numpy as np

from logitcore._utils.array_types import Floats
from logitcore.inference.outcome_sums import OutcomeSums
from logitcore.model import Model
from logitcore.results.reporting.sections import Section


class OutcomeCounts:
    """Counts with frequency weights but without sampling weights, which are not observations."""

    def __init__(self, models: Sequence[Model], sums: OutcomeSums) -> None:
        """`models` supply only the labels. Several are imputations."""
        self._model = model = models[0]
        levels = "/".join(map(str, model.family.levels))
        self.heading = "Events/n" if model.family.is_binomial else f"n ({levels})"
        self.heading += ", unweighted" * model.data.has_sampling_weights
        self.heading += ", mean over imputations" * (len(models) > 1)
        self._decimals = 4 if len(models) == 1 else 1
        self._is_indicator = sums.is_indicator
        self._totals, self._column_sums = sums.sums[0], sums.sums[1:]

    def format_section(self, section: Section) -> str:
        """Count all rows or, for an indicator, those where it is 1 and those where it is 0."""
        if not section.is_main_effect:
            return ""
        if section.axes[0].kind != "slope" or not self._is_indicator[section.columns[0]]:
            return self._format_counts(self._totals)
        counts = self._column_sums[section.columns[0]]
        return f"{self._format_counts(counts)} vs {self._format_counts(self._totals - counts)}"

    def format_rows(self, section: Section) -> list[str]:
        """Count each level of a factor, from the sums of its columns."""
        axis, blank = section.axes[0], [""] * len(section.rows)
        specs = self._model.spec.encoder.layout.column_specs
        columns = [j for j in section.columns if len(specs[j]) == 1]
        if not (section.is_main_effect and axis.kind == "levels" and section.rows and columns):
            return blank
        sums = self._column_sums[columns]
        parts = [axis.evaluate_part(*specs[j][0]) for j in columns]
        if self._model.spec.encoder.categorical_factors[axis.name].contrasts is None:
            counts = np.tile(self._totals - sums.sum(axis=0), (len(section.rows), 1))
            counts[[part.argmax() for part in parts]] = sums
        else:
            coding = np.array([*parts, np.ones(len(section.rows))])
            counts, _, rank, _ = np.linalg.lstsq(coding, np.vstack([sums, self._totals]))
            if rank < len(section.rows):  # Custom contrasts need not distinguish the levels.
                return blank
        return list(map(self._format_counts, counts))

    def _format_counts(self, counts: Floats) -> str:
        """Remove the rounding error of the columns, which are rebuilt from standardised ones."""
        return "/".join(f"{abs(round(count, self._decimals)):.12g}" for count in counts.tolist())
