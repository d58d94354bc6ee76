"""Stepwise and exhaustive selection of terms."""

from collections.abc import Iterable, Sequence
from typing import Unpack

from logitcore._utils.docstrings import fill_docstring
from logitcore._utils.validation import check_choice, check_fraction, with_formula_keywords
from logitcore.estimation.fit import build_fit
from logitcore.inference.covariance import estimate_covariance
from logitcore.inference.fitted_model import FittedModel
from logitcore.inference.stepwise import Step, StepwiseSearch
from logitcore.inference.submodels import Submodels
from logitcore.inference.summary import StepwiseHistory
from logitcore.model import (
    MODEL_INPUT_DOC,
    MODEL_OPTIONS_DOC,
    MatrixUse,
    MethodTraits,
    Model,
    ModelOptions,
)
from logitcore.results.fit import Fit

MAX_EXHAUSTIVE_TERMS = 25


@with_formula_keywords
@fill_docstring(model_input=MODEL_INPUT_DOC, model_options=MODEL_OPTIONS_DOC)
def stepwise(
    X: object,
    y: object,
    criterion: str = "aic",
    *,
    direction: str = "both",
    keep: str | Iterable[str] = (),
    alpha: float = 0.05,
    **options: Unpack[ModelOptions],
) -> Fit:
    """Select terms by stepwise or exhaustive search, and fit the selected model.

    A term is in a model only together with its parents (marginality). Every candidate model uses
    the rows that are complete in all terms.

    Parameters
    ----------
    $model_input
    criterion : {"aic", "bic", "p"}, default="aic"
        An information criterion, or each term's joint Wald p-value.
    direction : {"both", "backward", "forward", "exhaustive"}, default="both"
        ``"both"`` and ``"backward"`` start from the full model. ``"exhaustive"`` finds the best
        subset by branch and bound; it needs an information criterion, and at most 25 terms
        besides those in `keep`.
    keep : str or sequence of str, default=()
        Terms that are in every model, with their parents.
    alpha : float, default=0.05
        The significance level for ``criterion="p"``.
    $model_options

    Returns
    -------
    Fit
        The selected model, with the search's path in ``steps``. Its p-values and intervals do not
        account for the selection.

    Examples
    --------
    >>> import logitcore as lc
    >>> lc.stepwise(lc.datasets.wells(), "switch", criterion="bic").terms
    ['arsenic', 'distance', 'education']
    """
    check_choice("criterion", criterion, ["aic", "bic", "p"])
    check_choice("direction", direction, ["both", "backward", "forward", "exhaustive"])
    alpha = check_fraction("alpha", alpha)
    if (criterion, direction) == ("p", "exhaustive"):
        raise ValueError("p-values do not rank models, so an exhaustive search needs AIC or BIC")
    traits = MethodTraits(matrix_use=MatrixUse.CHECKED, allows_strata=True)
    model = Model.build(X, y, options, traits)
    model.check_dense_size("stepwise selection", eliminates=True)
    model.family.check_no_crossing("stepwise")
    units = model.data.survey
    if criterion == "p" and units and units.compute_test_df(len(model.names)) < 1:
        raise ValueError(
            f"criterion='p' needs tests, but the {units.design_df} df of survey= leave no residual"
            f" df for {len(model.names)} coefficients; drop terms, or use SurveyDesign(df='design')"
        )
    kept_terms = model.term_structure.with_parents(model.term_structure.get_terms_by_name(keep))
    candidate_count = len(model.data.encoder.terms) - len(kept_terms)
    if direction == "exhaustive" and candidate_count > MAX_EXHAUSTIVE_TERMS:
        raise ValueError(
            f"an exhaustive search takes at most {MAX_EXHAUSTIVE_TERMS} terms besides those in"
            f" keep, not {candidate_count}; use direction='both'"
        )

    submodels = Submodels(model)
    search = StepwiseSearch(model, submodels, kept_terms, criterion, direction, alpha)
    steps = search.run()
    selected = steps[-1].submodel
    rule = f"p-values at {alpha:g}" if criterion == "p" else criterion.upper()
    estimate = submodels.compute_estimate(selected)
    robust = estimate_covariance(estimate, model.data)
    history = StepwiseHistory(f"{rule}, {direction}", _build_step_table(search, steps))
    return build_fit(FittedModel(model.restrict(selected.terms), estimate, robust, history))


def _build_step_table(search: StepwiseSearch, steps: Sequence[Step]) -> dict[str, Sequence[object]]:
    model, criterion = search.model, search.criterion

    def describe_step(step: Step) -> str:
        if step.term is None:
            return "start" if step is steps[0] else "best subset"
        sign = "+" if step.term in step.submodel.terms else "-"
        return f"{sign} {model.data.encoder.terms[step.term].name}"

    saturated_loglik = model.likelihood.response.saturated_log_likelihood
    return {
        "move": [describe_step(step) for step in steps],
        "rank": [step.submodel.rank for step in steps],
        "deviance": [2 * (saturated_loglik - step.submodel.value) for step in steps],
        criterion: [
            step.p if criterion == "p" else search.compute_score(step.submodel) for step in steps
        ],
    }
