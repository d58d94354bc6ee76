"""The encoding of random terms: each row's group and covariates."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from logitcore._utils.array_types import Floats, Indices
from logitcore._utils.linalg import stack_columns
from logitcore.data.rows import check_defined
from logitcore.data.values import Values, take
from logitcore.errors import DataError
from logitcore.formula.block_operations import DenseColumns
from logitcore.formula.design_spec import DesignSpec, FactorSpec
from logitcore.formula.encoder import Encoder
from logitcore.formula.encoder_fitting import EncoderSettings, fit_encoder
from logitcore.formula.expression import TrainingRows
from logitcore.formula.grouping import Grouping
from logitcore.formula.imputation import find_imputed_variables

MAX_RANDOM_COVARIATES = 20  # in one term of a formula


class RandomTermSpec(NamedTuple):
    """A random term as specified in the formula."""

    covariates: DesignSpec
    group_variables: tuple[str, ...]
    is_correlated: bool

    @property
    def specs(self) -> tuple[FactorSpec, ...]:
        groups = [FactorSpec(name, (name,), is_categorical=True) for name in self.group_variables]
        return (*self.covariates.factors, *groups)


@dataclass(frozen=True, eq=False)
class RandomTermEncoder:
    """A set of correlated effects per group. It stores the groups' labels, but no training rows."""

    grouping: Grouping
    encoder: Encoder
    columns: tuple[int, ...]  # of `encoder`, which the terms of `(1 + x || g)` share

    @property
    def group(self) -> str:
        return self.grouping.name

    @property
    def names(self) -> tuple[str, ...]:
        """The covariates' names."""
        return tuple(self.encoder.names[j] for j in self.columns)

    def encode_covariates(self, new: object, unseen: str = "error") -> Floats:
        """Return the (row, covariate) matrix of new rows, with NaN where an input is missing."""
        columns = DenseColumns(self.encoder.encode(new, unseen=unseen).blocks)
        return stack_columns([columns[j] for j in self.columns])


@dataclass(frozen=True, slots=True, eq=False)
class RandomTermRows:
    """A random term on the rows used."""

    encoder: RandomTermEncoder
    codes: Indices  # from 0, with none unused
    covariates: Floats  # shaped (row, covariate), in the user's units
    variables: Mapping[str, Values]  # copies of the inputs of products and transforms


def fit_random_term(
    spec: RandomTermSpec,
    variables: Mapping[str, Values],
    training: TrainingRows,
    imputed: frozenset[str],
) -> Iterator[RandomTermRows]:
    """Yield one term or, if its effects are uncorrelated, one per covariate."""
    rows, design = training.rows, spec.covariates
    grouping, codes = Grouping.fit(spec.group_variables, variables, rows)
    settings = EncoderSettings(design.has_intercept, (), None, False, None)
    imputed &= find_imputed_variables(design)
    fitted = fit_encoder(design, settings, variables, None, training, imputed)
    encoder = fitted.encoder
    if (count := len(encoder.names)) > MAX_RANDOM_COVARIATES:
        raise DataError(
            f"a random term for {grouping.name!r} has {count:,} covariates, and the limit is"
            f" {MAX_RANDOM_COVARIATES}. For a factor f, write (1 | {grouping.name}/f)"
        )
    blocks = encoder.block_plan.build_blocks(fitted.values, len(training.index), None)
    check_defined(encoder.block_plan.select_computed(blocks, encoder.names), rows, training.index)
    columns = DenseColumns(blocks)
    inputs = {
        k: deepcopy(take(fitted.variables[k], rows)) for k in encoder.find_computed_variables()
    }
    for indices in [tuple(range(count))] if spec.is_correlated else zip(range(count), strict=True):
        covariates = np.array([take(columns[j], rows) for j in indices]).T
        yield RandomTermRows(
            RandomTermEncoder(grouping, encoder, indices), codes, covariates, inputs
        )
