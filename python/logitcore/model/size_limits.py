"""The limit on a model's number of coefficients."""

from logitcore.data.table import MAX_COLUMNS
from logitcore.errors import DataError
from logitcore.model.families import Family

MAX_DENSE_COEFFICIENTS = 10_000  # besides the intercept


def check_model_size(
    family: Family, max_coefficients: int, column_count: int, level_count: int
) -> None:
    coefficient_count = (
        column_count + level_count - 2 if family.parallel else column_count * (level_count - 1)
    )
    if coefficient_count <= max_coefficients + 1:
        return
    problem = (
        f"the model would have {coefficient_count:,} coefficients, and the limit is"
        f" {max_coefficients:,}"
    )
    if max_coefficients == MAX_COLUMNS:
        raise DataError(f"{problem}; merge levels or drop terms")
    ridge = " fit with a numeric Ridge(k)," if family.is_binomial else ""
    raise DataError(
        f"{problem}, as the method needs a square matrix of {8e-9 * coefficient_count**2:,.1f} GB;"
        f" merge levels, drop terms,{ridge} or let rjmcmc choose among many narrow terms"
    )
