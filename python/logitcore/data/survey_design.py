"""The user's description of a complex sample. See docs/robust-errors.md."""

from dataclasses import KW_ONLY, dataclass, fields
from numbers import Real

from logitcore._utils.validation import check_choice

WEIGHTS_ARGUMENT, DOMAIN_ARGUMENT = "survey.weights", "survey.domain"


@dataclass(frozen=True, eq=False, repr=False)
class SurveyDesign:
    """A stratified cluster sample, for the ``survey=`` argument of `fit` and `stepwise`.

    Each argument with a value per row is a vector or a column name. Pass the whole sample to the
    model function, and select a subpopulation with `domain`.

    Parameters
    ----------
    weights : array-like, str or None
        The sampling weights, whose scale is irrelevant. None gives equal weights.
    strata : array-like or str, optional
        Each row's stratum. The default is one stratum.
    cluster : array-like or str, optional
        Each row's primary sampling unit. Equal labels in different strata are different units. By
        default each row is a unit.
    domain : array-like or str, optional
        Booleans that mark the rows to analyse. The other rows only define sampling units.
    population_size : array-like, str or float, optional
        The number of sampling units in the population of each row's stratum, for the finite
        population correction. A number requires one stratum. The default is sampling with
        replacement.
    df : {"residual", "design"}, default="residual"
        The degrees of freedom of tests and intervals: the fit's ``df_resid``, as in R's
        ``svyglm``, or its ``design_df``, as in Stata.

    Examples
    --------
    >>> import logitcore as lc
    >>> wells = lc.datasets.wells()
    >>> sample = wells.assign(region=wells.index % 10, village=wells.index // 10 % 4)
    >>> design = lc.SurveyDesign(None, strata="region", cluster="village")
    >>> fit = lc.fit("switch ~ arsenic + distance", sample, survey=design)
    >>> fit.design_df, fit.df_resid
    (30, 28)
    """

    weights: object
    strata: object = None
    cluster: object = None
    domain: object = None
    population_size: object = None
    _: KW_ONLY
    df: str = "residual"

    def __post_init__(self) -> None:
        check_choice("df", self.df, ["residual", "design"])

    def __repr__(self) -> str:
        arguments = [
            f"{field.name}={repr(value) if isinstance(value, str | Real | None) else '<vector>'}"
            for field in fields(self)
            if (value := getattr(self, field.name)) is not field.default
        ]
        return f"SurveyDesign({', '.join(arguments)})"


def check_survey_argument(survey: object, other_arguments: dict[str, object]) -> None:
    """Raise ValueError unless `survey` is a design and each of `other_arguments` is None."""
    if not isinstance(survey, SurveyDesign):
        raise ValueError(f"survey must be a SurveyDesign, not {type(survey).__name__}")
    for name, value in other_arguments.items():
        if value is None:
            continue
        reason = f"the design specifies the {'clusters' if name == 'cluster' else 'weights'}"
        if name == "strata":
            reason = (
                "the conditional likelihood of matched sets has no term per row to weight. Pass the"
                " strata of a survey to SurveyDesign"
            )
        raise ValueError(f"survey= cannot be combined with {name}=, as {reason}")


def list_design_columns(survey: SurveyDesign) -> list[str]:
    """Return the column names among the arguments of `survey`."""
    values = survey.weights, survey.strata, survey.cluster, survey.domain, survey.population_size
    return [value for value in values if isinstance(value, str)]
