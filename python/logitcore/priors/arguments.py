"""A prior's arguments that are a number, one value per coefficient, or a dict by term."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from logitcore._utils.array_types import Floats
from logitcore._utils.report import format_list
from logitcore.model import Model

type Values = ArrayLike | Mapping[str, float]


def check_values(name: str, values: object, positive: bool = False) -> None:
    numbers = np.asarray(list(values.values()) if isinstance(values, Mapping) else values)
    if numbers.dtype.kind not in "iuf" or not np.isfinite(numbers).all():
        raise ValueError(f"the prior's {name} must contain finite numbers, not {values!r}")
    if positive and (numbers <= 0).any():
        raise ValueError(f"the prior's {name} must be positive, not {values!r}")


def resolve_values(
    name: str, values: Values, model: Model, indices: Sequence[int], default: float = np.nan
) -> Floats:
    """Return the argument `name` for each of `indices`; `default` fills the gaps of a mapping."""
    names = [model.names[j] for j in indices]
    if not isinstance(values, Mapping | pd.Series):
        if (shape := np.shape(values)) not in ((), (len(names),)):
            raise ValueError(
                f"the prior's {name} has shape {shape}, but it needs one value for each of"
                f" {len(names)} coefficients: {format_list(names)}"
            )
        return np.full(len(names), values, dtype=float)
    all_values = np.full(len(model.names), float(default))
    # A coefficient's entry overrides the entry of its term.
    entries = [(model.term_structure.resolve_name(str(key)), x) for key, x in values.items()]
    for key, value in sorted(entries, key=lambda entry: entry[0] in model.names):
        key_indices = model.term_structure.get_indices_by_name(key)
        if key_indices[0] not in indices:
            raise ValueError(f"the prior's {name} has the key {key!r}, which has another prior")
        all_values[key_indices] = value
    if missing := [model.names[j] for j in indices if np.isnan(all_values[j])]:
        raise ValueError(f"the prior's {name} has no value for {format_list(missing)}")
    return all_values[list(indices)]
