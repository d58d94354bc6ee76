"""The base class of all fitted models."""

from abc import abstractmethod
from collections.abc import Hashable
from typing import Any, Protocol, Self

import pandas as pd

from logitcore._utils.lazy_value import Lazy
from logitcore._utils.report import Report, Reportable
from logitcore.formula import Encoder
from logitcore.model import Design, Model, ModelSpec
from logitcore.out_of_core.model import PartitionedData, make_refusal
from logitcore.results.prediction_rows import PredictionRows
from logitcore.storage import archive, saved_results
from logitcore.storage.saved_results import Summary

LEVEL_DOC = """
level : float, default=0.95
    The probability level of the intervals, strictly between 0 and 1.
"""


class TrainingData(Protocol):
    @property
    def model(self) -> Model: ...


class Result[S: Summary = Any, T: TrainingData = TrainingData](Reportable):
    """A summary and a report, which can be saved, and the training data unless it was loaded."""

    def __init__(self, summary: S, report: Lazy[Report], training_data: T | None = None) -> None:
        self._summary = summary
        self._lazy_report = report
        # A method sees partitioned data only through `get_any_training_data`.
        is_partitioned = isinstance(training_data, PartitionedData)
        self._training_data = None if is_partitioned else training_data
        self._partitioned_data = training_data if is_partitioned else None

    @property
    def spec(self) -> ModelSpec:
        """The model's structure. It is internal, and can change in any release."""
        return self._summary.spec

    @property
    def names(self) -> list[str]:
        """The coefficients' names."""
        return list(self.spec.names)

    @property
    def terms(self) -> list[str]:
        """The terms' names, without the intercept."""
        return self.spec.term_names

    @property
    def factor_levels(self) -> dict[str, list[Hashable]]:
        """Each factor's levels in the model's order, by the factor's name in the terms."""
        factors = self.spec.encoder.categorical_factors
        return {name: list(factor.levels) for name, factor in factors.items()}

    @property
    def nobs(self) -> int:
        """The number of rows used."""
        return self.spec.nobs

    @property
    def link(self) -> str:
        """The name of the link function."""
        return str(self.spec.family.link)

    @property
    def event(self) -> str:
        """The outcome whose probability a binomial model gives."""
        if not self.spec.family.is_binomial:
            raise self.spec.family.make_unsupported_error("an event")
        return self.spec.event

    @property
    def family(self) -> str:
        """The name of the family, which is ``"conditional"`` with ``strata=``."""
        return self.spec.family.name

    @property
    def levels(self) -> list[Hashable]:
        """The outcome's labels in the model's order; a binary event comes second."""
        return list(self.spec.family.levels)

    @abstractmethod
    def summary(self, level: float = 0.95) -> pd.DataFrame: ...

    def save(self, path: archive.PathLike) -> None:
        """Save the estimates and the report, but no training data, for `logitcore.load`.

        Parameters
        ----------
        path : str or path-like
            The file to write. An existing file is replaced only after a complete write.

        Raises
        ------
        DataError
            If the formula calls a function that a saved file may not contain.
        """
        archive.write_archive(path, saved_results.build_record(self._summary, self._report()))

    def copy_without_training_data(self) -> Self:
        """Return the result as `save` and `load` would. This method is internal."""
        record = saved_results.build_record(self._summary, self._report())
        summary, report = saved_results.read_record(record, self.spec.threads)
        return type(self)(summary, Lazy.from_value(report))

    def get_training_data(self, feature: str) -> T:
        """Return the rows in memory, or raise ValueError naming `feature`. It is internal."""
        if self._partitioned_data is not None:
            raise make_refusal(feature)
        if self._training_data is None:
            raise ValueError(
                f"{feature} requires the training data, which load() does not restore; refit the"
                " model"
            )
        return self._training_data

    def get_any_training_data(self, feature: str) -> T:
        """Return `get_training_data` or a `PartitionedData`. This method is internal."""
        return self._partitioned_data or self.get_training_data(feature)

    def check_not_prior(self, feature: str) -> None:
        """Raise ValueError naming `feature` if the result is a prior. This method is internal."""

    def _report(self) -> Report:
        return self._lazy_report.value

    def _get_encoder(self, unseen: str) -> Encoder:
        return self.spec.encoder

    def _prepare_prediction_rows(self, new: object, offset: object, unseen: str) -> PredictionRows:
        if new is not None:
            rows = self._get_encoder(unseen).encode(new, offset, unseen)
            design = Design.view(rows.blocks, len(rows.index), self.spec.threads)
            return PredictionRows(design, rows.offset, rows.index)
        if offset is not None:
            raise ValueError("offset= requires new=; the training rows keep their own offset")
        model = self.get_training_data("prediction without new=").model
        data, design = model.data, model.build_original_design()
        return PredictionRows(design, data.offset, data.input_index, data.rows)
