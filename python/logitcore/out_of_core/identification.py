"""Constraint generation: retaining rows until they have the table's aliasing and separation."""

from functools import partial

import numpy as np

from logitcore._utils.array_types import Floats, Indices
from logitcore.errors import DataError
from logitcore.inference.estimate import Estimate
from logitcore.inference.maximum_likelihood import maximize_likelihood
from logitcore.out_of_core import row_selection
from logitcore.out_of_core.constraints import Degeneracy
from logitcore.out_of_core.extreme_rows import retain_outliers
from logitcore.out_of_core.likelihood import Partition
from logitcore.out_of_core.model import PartitionedModel

_MAX_PASS_COUNT = 100


def identify_model(model: PartitionedModel) -> tuple[PartitionedModel, Estimate]:
    """Return a model whose retained rows have the table's rank and separation, and their estimate.

    If those rows have full rank and are not separated, the table is too, and only outliers cost a
    pass.
    """
    model, added = retain_outliers(model), None
    for _ in range(_MAX_PASS_COUNT):
        estimate = maximize_likelihood(model.retained.likelihood)
        degeneracy = Degeneracy.from_estimate(model.retained, estimate)
        if degeneracy is None or model.is_fully_sampled:
            return model, estimate
        search = partial(_find_violations, degeneracy, row_selection.MAX_ROWS_PER_PASS)
        partition = None if added is None else model.build_partition(added)
        if partition and len(np.unique(search(partition)[0])) == partition.response.row_count:
            return model, estimate  # The fit takes these violations for rounding errors.
        violations = row_selection.gather_rows(model, search, "Checking separation")
        if violations is None:
            return model, estimate
        model = model.retain_rows(added := violations.frame)
    raise DataError(
        f"{_MAX_PASS_COUNT} passes did not determine which coefficients are aliased or separated;"
        " merge rare levels, or fit with a numeric Ridge(k)"
    )


def _find_violations(
    degeneracy: Degeneracy, max_count: int, partition: Partition
) -> tuple[Indices, Floats]:
    design = partition.build_original_design()
    return degeneracy.find_violations(design, partition.response, max_count)
