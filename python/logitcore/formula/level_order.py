"""The order of the levels that an expression inherits from categorical inputs."""

from collections.abc import Hashable, Mapping
from dataclasses import replace

import numpy as np

from logitcore.data.values import MISSING, CategoricalColumn, Values, align_levels


def inherit_order(
    labels: CategoricalColumn, variables: Mapping[str, Values], sources: Mapping[str, bool]
) -> CategoricalColumn:
    """Order `labels` as the categories of their sources, with any new labels last.

    `sources` maps each input whose values the expression returns to whether it renames them.
    """
    inherited: list[Hashable] = []
    is_ordered = True
    for name, is_renamed in sources.items():
        if isinstance(source := variables.get(name), CategoricalColumn) and source.is_declared:
            levels = align_levels(source.levels, labels.levels)
            inherited += _rename_levels(levels, source, labels) if is_renamed else levels
            is_ordered &= source.is_ordered
    if not inherited:
        return labels
    order = tuple(dict.fromkeys((*inherited, *labels.levels)))
    is_ordered &= len(order) == len(set(inherited))
    return replace(labels.recode(order), is_declared=True, is_ordered=is_ordered)


def _rename_levels(
    levels: list[Hashable], source: CategoricalColumn, labels: CategoricalColumn
) -> list[Hashable]:
    """A new label takes the index of the level that it replaces, as in pandas."""
    is_present = (source.codes != MISSING) & (labels.codes != MISSING)
    source_codes, first_rows = np.unique(source.codes[is_present], return_index=True)
    results = [labels.levels[code] for code in labels.codes[is_present][first_rows]]
    kept = set(levels) & set(labels.levels)
    if not kept and len(set(results)) < len(results):
        return []  # A many-to-one map gives a new variable.
    return [
        levels[code] if levels[code] in kept else result
        for code, result in zip(source_codes, results, strict=True)
        if levels[code] in kept or result not in kept
    ]
