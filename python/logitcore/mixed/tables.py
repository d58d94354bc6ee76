"""Labelled tables of random terms. Terms of the same grouping factor share a table."""

import math
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
import pandas as pd

from logitcore._utils.array_types import Floats
from logitcore.formula.layout import INTERCEPT
from logitcore.formula.random_terms import RandomTermEncoder
from logitcore.model.links import Link

type Terms = Sequence[RandomTermEncoder]


def build_component_table(terms: Terms, **columns: Floats) -> pd.DataFrame:
    """Label `columns`, which have a value per standard deviation."""
    labels = [(term.group, name) for term in terms for name in term.names]
    return pd.DataFrame(columns, pd.MultiIndex.from_tuples(labels, names=["group", "term"]))


def build_effect_tables(terms: Terms, values: Sequence[Floats]) -> dict[str, pd.DataFrame]:
    """Label each term's (level, covariate) `values`."""
    return {
        group: pd.DataFrame(np.hstack(arrays), terms[index].grouping.labels.view(), names)
        for group, index, names, arrays in _merge_by_group(terms, values)
    }


def build_correlation_tables(terms: Terms, matrices: Sequence[Floats]) -> dict[str, pd.DataFrame]:
    """Label each term's correlation matrix. The effects of different terms are uncorrelated."""
    tables = {}
    for group, _, names, blocks in _merge_by_group(terms, matrices):
        matrix, start = np.zeros((len(names), len(names))), 0
        for block in blocks:
            matrix[start : start + len(block), start : start + len(block)] = block
            start += len(block)
        tables[group] = pd.DataFrame(matrix, names, names)
    return tables


def format_group_counts(terms: Terms) -> str:
    return ", ".join(dict.fromkeys(f"{x.group} ({x.grouping.level_count})" for x in terms))


def build_intercept_series(terms: Terms, sds: Floats, link: Link, name: str) -> "pd.Series[float]":
    """Return the statistic `name` by group: its median, if `sds` has a row per draw."""
    if not has_only_intercepts(terms):
        raise AttributeError(f"with random slopes, {name} depends on the covariates")
    if name == "intraclass_correlation":
        values = compute_intraclass_correlations(sds, link)
    elif link == "logit":
        values = compute_median_odds_ratios(sds)
    else:
        raise AttributeError(f"{name} needs the logit link, not {link}")
    groups = pd.Index([term.group for term in terms], name="group")
    return pd.Series(np.median(np.atleast_2d(values), axis=0), groups, name=name)


def has_only_intercepts(terms: Terms) -> bool:
    return all(term.names == (INTERCEPT,) for term in terms)


def compute_intraclass_correlations(sds: Floats, link: Link) -> Floats:
    """Return each intercept's fraction of the latent variance. The last axis is the term's."""
    variances = sds**2
    return variances / (variances.sum(axis=-1, keepdims=True) + compute_latent_variance(link))


def compute_median_odds_ratios(sds: Floats) -> Floats:
    upper_quartile = 0.6744897501960817  # of the standard normal distribution
    with np.errstate(over="ignore"):
        return np.exp(math.sqrt(2) * upper_quartile * sds)


@cache
def compute_latent_variance(link: Link) -> float:
    """The variance of the distribution whose CDF is the inverse link, by the trapezoidal rule."""
    points = np.linspace(-50, 50, 1001)
    density = link.inverse(points, derivative=1)
    return float(np.average((points - np.average(points, weights=density)) ** 2, weights=density))


def _merge_by_group(
    terms: Terms, values: Sequence[Floats]
) -> Iterator[tuple[str, int, list[str], list[Floats]]]:
    """Yield each group, the index of its first term, and its terms' covariate names and values."""
    for group in dict.fromkeys(term.group for term in terms):
        indices = [k for k, term in enumerate(terms) if term.group == group]
        names = [name for k in indices for name in terms[k].names]
        yield group, indices[0], names, [values[k] for k in indices]
