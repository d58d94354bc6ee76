"""The keyword arguments that all model functions share, and their documentation."""

from collections.abc import Collection, Hashable, Iterable, Mapping
from typing import TypedDict

from logitcore._utils.validation import resolve_thread_count
from logitcore.data import PolytomousCoding
from logitcore.data.survey_design import SurveyDesign
from logitcore.model.families import Family, make_family


class ModelOptions(TypedDict, total=False):
    """Keyword arguments common to all model functions. `MODEL_OPTIONS_DOC` describes them."""

    link: str
    family: str
    parallel: bool
    levels: Iterable[Hashable] | None
    weights: object
    frequency_weights: object
    sampling_weights: object
    survey: SurveyDesign | None
    trials: object
    offset: object
    strata: object
    event: Hashable
    intercept: bool
    categorical: Iterable[str | int] | None
    terms: Mapping[str, Collection[str | int]] | None
    missing: str
    threads: int | None


MODEL_INPUT_DOC = """
X : array-like, sparse array, DataFrame or str
    The predictors, with shape (rows, columns), or a formula such as ``"y ~ x + C(g)"``.
    It may also be passed as ``formula=``.
y : array-like, str or DataFrame
    The outcome, or its column name in `X`. After a formula it is the table that holds the
    variables, and may be passed as ``data=``.
"""

MODEL_OPTIONS_DOC = """
**options
    The keywords that all model functions share. One that takes a value per row also takes a
    column name. At most one kind of weights may be given.

    link : {"logit", "probit", "cloglog"}, default="logit"
        The link function. The multinomial and adjacent-category families need the logit.
    family : {"binomial", "multinomial", "cumulative", "adjacent"}, default="binomial"
        The outcome's model. ``"cumulative"`` with the logit link is proportional odds.
    parallel : bool, default=True
        Whether the logits of an ordinal family share their slopes.
    levels : sequence, optional
        A polytomous outcome's levels, from the lowest or the reference level on.
    weights : array-like or str, optional
        Whole-number frequency weights, which are equivalent to repeated rows.
    frequency_weights : array-like or str, optional
        Non-negative frequency weights, which may be fractional.
    sampling_weights : array-like or str, optional
        Survey or inverse-probability weights. Their scale is irrelevant, and standard errors
        are design-based. Bayesian functions refuse them.
    survey : SurveyDesign, optional
        The weights, strata, clusters and domain of a complex sample, for design-based standard
        errors and tests. Bayesian functions and studies refuse it.
    trials : array-like or str, optional
        The number of trials per row, if the outcome is a count or a proportion of successes.
    offset : array-like or str, optional
        A term of the linear predictor with a fixed coefficient of 1. It adds to any
        ``offset(...)`` terms of a formula.
    strata : array-like or str, optional
        Each row's matched set, for conditional logistic regression by `fit`, `stepwise`, `mcmc`
        or `laplace`. The likelihood is exact for any number of events per set, and has no
        intercept.
    event : label, optional
        The outcome label whose probability is modelled. It is required unless the labels are
        0/1, -1/1, true/false or yes/no.
    intercept : bool, default=True
        Whether the model has an intercept.
    categorical : sequence of str or int, optional
        Numeric columns to treat as factors.
    terms : dict, optional
        Groups of columns, by term name, that are tested and selected together.
    missing : {"drop", "indicator"}, default="drop"
        The treatment of a missing predictor. ``"drop"`` drops its row. With ``"indicator"``, a
        factor gains the level ``(missing)``, and a numeric column is filled with its training
        median and gains the column ``name[missing]``, in the same term.
    threads : int, optional
        The maximum number of threads. The default is the number of CPUs available to the
        process. Results do not depend on it.
"""


def resolve_options(
    options: ModelOptions,
) -> tuple[Family, int, PolytomousCoding | None, ModelOptions]:
    """Return the family, the thread count, the level coding and the options that describe data."""
    if unknown := sorted(options.keys() - ModelOptions.__optional_keys__):
        raise TypeError(f"unexpected keyword argument {unknown[0]!r}")
    data_options = options.copy()
    family = make_family(
        data_options.pop("family", "binomial"),
        data_options.pop("link", "logit"),
        data_options.pop("parallel", True),
    )
    threads = resolve_thread_count(data_options.pop("threads", None))
    coding = _build_polytomous_coding(family, data_options.pop("levels", None), options)
    return family, threads, coding, data_options


def _build_polytomous_coding(
    family: Family, levels: Iterable[Hashable] | None, options: ModelOptions
) -> PolytomousCoding | None:
    """Return the level coding (None if binomial); reject options of other families."""
    if family.is_binomial:
        if levels is not None:
            raise ValueError("levels= needs a polytomous family=; a binary outcome takes event=")
        return None
    for name in ("trials", "event"):
        if options.get(name) is not None:
            raise family.make_unsupported_error(f"{name}=")
    return PolytomousCoding(family.name, levels)
