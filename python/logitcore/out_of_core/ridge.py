"""The ridge on a partitioned table."""

from logitcore.inference.penalties import resolve_penalty
from logitcore.out_of_core.maximum_likelihood import TableEstimate, refine_estimate
from logitcore.out_of_core.model import PartitionedModel
from logitcore.out_of_core.whole_table import WholeTableModel
from logitcore.priors import Ridge


def maximize_table_ridge(model: PartitionedModel, ridge: Ridge) -> TableEstimate:
    """Return the equivalent of `RidgePenalty.maximize` on the whole table."""
    model.retained.family.require_binomial(f"penalty={ridge!r}")
    whole_table = WholeTableModel.build_for_prior(model, ridge)
    penalty, likelihood = resolve_penalty(ridge, whole_table), whole_table.likelihood
    retained = penalty.maximize(likelihood)
    return refine_estimate(whole_table.partitioned, retained, penalty.to_native(likelihood))
