"""Export of posterior draws to ArviZ."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from logitcore._utils.array_types import Indices
from logitcore._utils.optional_imports import import_extra
from logitcore.bayes.run import SamplingInfo
from logitcore.model import Model


class LabelledArray(NamedTuple):
    values: Any  # by chain and draw in a group of draws, then by `dimension` if there is one
    dimension: str | None = None
    labels: Collection[Any] | None = None  # None if another array gives those of `dimension`


type Group = Mapping[str, LabelledArray]


def thin_group(group: Group, thin: int) -> Group:
    return {name: array._replace(values=array.values[:, ::thin]) for name, array in group.items()}


def build_sample_stats(run: SamplingInfo, thin: int) -> Group:
    """Build the divergence statistics; empty if `run` has no per-draw divergence record."""
    if (counts := run.count_divergences_by_draw()) is None:
        return {}
    counts = np.add.reduceat(counts, range(0, counts.shape[1], thin), axis=1)
    return {"diverging": LabelledArray(counts > 0), "divergence_count": LabelledArray(counts)}


def build_data_groups(model: Model, sources: Indices | None) -> dict[str, Group]:
    """Build the groups for the outcome (successes or level indices), trials and weights.

    With `sources`, the rows at those indices replace the weights, and are labelled by position.
    """
    response, index = model.response, model.data.index
    constants: dict[str, Any] = {"trials": response.trials, "weights": response.weights}
    if sources is not None:
        response = response.select_rows(sources)
        constants = {"trials": response.trials, "source_row": _to_coordinate(index)[sources]}
        index = pd.RangeIndex(len(sources))
    return {
        "observed_data": {"y": LabelledArray(response.values.astype(np.int64), "row", index)},
        "constant_data": {
            name: LabelledArray(values.copy(), "row")
            for name, values in constants.items()
            if values is not None
        },
    }


def build_inference_data(groups: Mapping[str, Group], divergences: int) -> Any:
    arviz = import_extra("arviz", extra="arviz")
    data, dimensions, labels = defaultdict[str, dict[str, Any]](dict), {}, {}
    for group_name, group in groups.items():
        for name, array in group.items():
            data[group_name][name] = array.values
            if array.dimension:
                dimensions[name] = [array.dimension]
            if array.labels is not None:
                labels[array.dimension] = array.labels
    coordinates = {dimension: _to_coordinate(values) for dimension, values in labels.items()}
    tree = arviz.from_dict(dict(data), coords=coordinates, dims=dimensions)
    if "posterior" in groups:
        tree["posterior"].attrs["divergences"] = divergences
    return tree


def _to_coordinate(labels: Collection[Any]) -> Any:
    """Convert `labels` to numbers, naive timestamps or strings, which netCDF and Zarr can store."""
    values = pd.Index(labels).to_numpy(copy=True)
    if values.dtype.kind in "iufM":
        return values
    return np.array([str(label) for label in labels], dtype=object)
