"""The text of an estimate with its interval, as in "1.10 (0.80-1.52)"."""

import math
from decimal import Context, Decimal

from logitcore.model import Family
from logitcore.results.reporting.estimators import Interval

NOT_ESTIMABLE = "not estimable"
_DECIMALS, _MAX_DECIMALS = 2, 12
_CONTEXT = Context(Emax=10**9, Emin=-(10**9), traps=[])  # exp() of any estimate, without overflow


def format_interval(interval: Interval, step: float, is_ratio: bool) -> str:
    """Format `step` times `interval`, exponentiated if `is_ratio`.

    Two decimals are extended until the limits differ, or a lone estimate differs from no effect.
    """
    estimate, lower, upper = values = [step * value for value in interval[:3]]
    has_limits = not (math.isnan(lower) or math.isnan(upper))
    if math.isnan(estimate) or (math.isinf(estimate) and not has_limits):
        return NOT_ESTIMABLE
    pair = (lower, upper) if has_limits else (estimate, 0.0)
    format_value = _format_ratio if is_ratio else _format_coefficient
    decimals = next(
        (k for k in range(_DECIMALS, _MAX_DECIMALS) if len({format_value(x, k) for x in pair}) > 1),
        _DECIMALS,
    )
    if not has_limits:
        return format_value(estimate, decimals)
    if not is_ratio and 0 < upper - lower < 0.1:  # Coefficients have no customary precision.
        decimals = min(_MAX_DECIMALS, 1 - math.floor(math.log10(upper - lower)))
    text, *limits = (format_value(value, decimals) for value in values)
    separator = "-" if is_ratio and "e" not in "".join(limits) else " to "
    return f"{text} ({separator.join(limits)})"


def list_logit_labels(family: Family) -> list[str]:
    """Name the comparison of each logit that has its own slopes; [""] if all share them."""
    levels = family.levels
    if family.is_binomial or family.parallel:
        return [""]
    if family.is_cumulative:
        return [f"above {level}" for level in levels[:-1]]
    return [f"{x} vs {levels[k if family.is_ordinal else 0]}" for k, x in enumerate(levels[1:])]


def _format_ratio(log_ratio: float, decimals: int) -> str:
    ratio = _CONTEXT.exp(Decimal(log_ratio))
    if ratio.is_infinite() or ratio.is_zero():
        return "inf" if ratio else "0"
    if Decimal("0.01") <= ratio < 1000:
        return f"{ratio:.{decimals}f}"
    if 1000 <= ratio < 100_000:
        return f"{ratio:.{decimals - 2}f}"
    return f"{ratio:.{decimals + 2}f}" if 0.001 <= ratio < 1 else f"{ratio:.{decimals - 1}e}"


def _format_coefficient(value: float, decimals: int) -> str:
    return f"{value:.{decimals}f}" if abs(value) < 100_000 else f"{value:.{decimals - 1}e}"
