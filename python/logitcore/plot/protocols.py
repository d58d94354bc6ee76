"""The members of study results that plots read. `studies` imports `plot`, not the reverse."""

from typing import Protocol, runtime_checkable

import pandas as pd
from numpy.typing import ArrayLike

from logitcore.evaluation import Calibration, Roc


@runtime_checkable
class CrossValidationLike(Protocol):
    methods: list[str]

    def roc(self, method: str) -> Roc: ...
    def calibration(self, method: str, groups: int) -> Calibration: ...
    def compute_decision_curve(self, method: str, thresholds: ArrayLike | None) -> pd.DataFrame: ...


@runtime_checkable
class SampleSizeStudyLike(Protocol):
    methods: list[str]
    rows: pd.Series[int]

    def roc(self, method: str, halving: int) -> Roc: ...
    def summary(self, level: float) -> pd.DataFrame: ...


@runtime_checkable
class CollinearityStudyLike(Protocol):
    mse: pd.DataFrame
