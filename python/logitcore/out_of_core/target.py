"""The posterior density of a partitioned table."""

from dataclasses import dataclass
from typing import override

import numpy as np

from logitcore import _core
from logitcore._utils.array_types import Floats
from logitcore.bayes.target import Target, check_model, check_prior
from logitcore.inference.estimate import Estimate
from logitcore.out_of_core.likelihood import select_likelihood_rows
from logitcore.out_of_core.maximum_likelihood import refine_estimate
from logitcore.out_of_core.model import PartitionedData, PartitionedModel
from logitcore.out_of_core.whole_table import WholeTableModel
from logitcore.priors import Prior, PriorArgument


@dataclass(frozen=True, eq=False)
class PartitionedTarget(Target, PartitionedData):
    """`model.likelihood` has only the retained rows, with the table's aliasing and separation."""

    model: WholeTableModel

    @property
    @override
    def partitioned_model(self) -> PartitionedModel:
        """The model whose coordinates the points have. It may retain more rows than the input."""
        return self.model.partitioned

    @override
    def refine_estimate(self, estimate: Estimate) -> Estimate:
        return refine_estimate(self.partitioned_model, estimate).estimate

    @override
    def _evaluate_kernel(self, points: Floats) -> Floats:
        """Take one pass for all `points`; the core would take one for each small batch."""
        values = self.partitioned_model.table_density.rows.evaluate(points.T)
        no_rows = select_likelihood_rows(self.model.likelihood, np.empty(0, dtype=np.intp))
        return values + _core.compute_log_posterior(no_rows.density, self.native_prior, points.T, 1)


def check_partitioned_prior(argument: PriorArgument) -> Prior:
    if not (prior := check_prior(argument)).is_scale_mixture:
        raise ValueError(
            f"prior={prior} needs all rows at once, so it is not supported for a Dask DataFrame or"
            " polars LazyFrame; use the default prior, which is also proper under separation"
        )
    return prior


def build_target(model: PartitionedModel, prior: PriorArgument) -> PartitionedTarget:
    """Return the equivalent of `Target.build` on the whole table."""
    prior = check_partitioned_prior(prior)
    check_model(model.retained)
    return PartitionedTarget.build(WholeTableModel.build_for_prior(model, prior), prior)
