"""The effects of a variable, as methods of fits and posteriors."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from logitcore._utils.docstrings import fill_docstring
from logitcore._utils.validation import check_choice, check_fraction
from logitcore.data.table import read_table
from logitcore.data.values import Values, as_numbers
from logitcore.formula import Encoder
from logitcore.formula.counterfactual import append_random_covariates
from logitcore.inference import effects
from logitcore.inference.estimand import Estimator
from logitcore.inference.margins import compute_margins
from logitcore.inference.population import Population, TrainingPopulation
from logitcore.inference.scenarios import Setting, VariableResolver
from logitcore.model import Model, ModelSpec
from logitcore.model.families import Conditional
from logitcore.out_of_core.model import PartitionedData
from logitcore.results.result import LEVEL_DOC

_DOC = {
    "variable": """
        variable : str
            A variable of the model, such as ``"age"`` for the term ``ns(age, df=4)``.
        values : scalar or sequence, optional
            The values to set it to. The default is a factor's levels, or 0 and 1.
    """,
    "reference": """
        reference : scalar, optional
            The value that the others are compared with. The default is the first of `values`,
            which then has no row.
    """,
    "at": """
        at : dict, optional
            Values of other variables. A list of values adds a level to the index.
    """,
    "population": """
        by : str, array-like, list or DataFrame, optional
            The names or values of the columns that define subgroups, each averaged separately.
            Without `data`, a name must be that of a variable of the model.
        data : DataFrame or array-like, optional
            The target population. The default is the fitted rows, with their weights and trials.
        weights : str or array-like, optional
            The weights of the rows of `data`. The default is equal weights.
        offset : str or array-like, optional
            The offset of `data`. The default is the column that held it in the fit.
    """,
    "level": LEVEL_DOC,
    "returns": """
        DataFrame
            The columns ``estimate``, ``se``, ``lower`` and ``upper``. A fit adds ``p``, and ``df``
            if its tests use the t distribution. A ratio's ``se`` is that of its logarithm. A
            quantity that the data do not determine is NaN, with a warning.
    """,
}


class ContrastMethods(ABC):
    """The effects that need only the coefficients and their uncertainty, and no rows."""

    _partitioned_data: Any  # from `Result`

    @property
    @abstractmethod
    def spec(self) -> ModelSpec: ...

    @fill_docstring(**_DOC)
    def estimate_contrast(
        self,
        variable: str,
        values: object = None,
        *,
        reference: object = None,
        at: Mapping[str, object] | None = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Estimate the conditional odds ratio of each value of a variable against a reference.

        Every variable that interacts with `variable` must be in `at`. Random effects are 0. A
        multinomial or non-parallel model has a row per logit, and a posterior gives its median.

        Parameters
        ----------
        $variable
        $reference
        $at
        $level

        Returns
        -------
        $returns

        Examples
        --------
        >>> import logitcore as lc
        >>> fit = lc.fit("switch ~ ns(arsenic, df=4) + distance", lc.datasets.wells())
        >>> fit.estimate_contrast("arsenic", [2, 3], reference=1)["estimate"].round(1).to_dict()
        {2: 1.5, 3: 2.1}
        """
        check_fraction("level", level)
        resolver = self._build_resolver(self.spec.encoder)
        if variable not in resolver.encoder.all_variables and any(
            variable in term.encoder.variables for term in self.spec.random_terms
        ):
            raise ValueError(
                f"{variable!r} has a random slope but no fixed effect, so it has no conditional"
                " odds ratio; estimate_effect() gives its population-averaged effect"
            )
        name = resolver.resolve_name(variable, "variable")
        is_per_unit = reference is None and not resolver.is_transformed(name)
        if values is None and not is_per_unit:
            self._check_default_values(resolver, name)
        setting = resolver.read_comparison(name, values, reference)
        return effects.estimate_contrast(self._build_estimator(), resolver, setting, at, level)

    @fill_docstring(**_DOC)
    def estimate_reri(
        self,
        exposures: Mapping[str, Sequence[object]],
        *,
        at: Mapping[str, object] | None = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Estimate the relative excess risk due to interaction, ``OR11 - OR10 - OR01 + 1``.

        Its conditional odds ratios approximate risk ratios if the outcome is rare. Every other
        variable that interacts with an exposure must be in `at`. A posterior gives its median.

        Parameters
        ----------
        exposures : dict
            Two variables, each with its pair of (unexposed, exposed) values.
        $at
        $level

        Returns
        -------
        $returns

        Examples
        --------
        >>> import logitcore as lc
        >>> fit = lc.fit("switch ~ arsenic * distance", lc.datasets.wells())
        >>> table = fit.estimate_reri({"arsenic": (1, 3), "distance": (100, 20)})
        >>> table["estimate"].round(1).tolist()
        [2.2]
        """
        check_fraction("level", level)
        resolver = self._build_resolver(self.spec.encoder)
        return effects.estimate_reri(self._build_estimator(), resolver, exposures, at, level)

    @abstractmethod
    def _build_estimator(self) -> Estimator: ...

    def _get_model(self) -> Model | None:
        """Return the model with its rows, if the result holds it."""
        return None

    def _list_omitted_terms(self) -> Collection[str]:
        """Return the terms that were offered to the fit, but are not in `spec`."""
        return ()

    def _build_resolver(self, encoder: Encoder) -> VariableResolver:
        model = self._get_model()
        indicator_sets = None if model is None else model.data.indicator_sets
        return VariableResolver(encoder, indicator_sets, self._list_omitted_terms())

    def _check_default_values(
        self, resolver: VariableResolver, name: str, data: object = None
    ) -> None:
        """Raise ValueError if the default values 0 and 1 would extrapolate."""
        if resolver.list_levels(name) or (column := self._find_variable(name, data)) is None:
            return
        numbers = as_numbers(column, name)
        low, high = np.nanmin(numbers), np.nanmax(numbers)
        if (low > 0 or high < 1) and not {low, high} <= {0, 1}:
            raise ValueError(
                f"{name!r} ranges from {low:.4g} to {high:.4g}, which does not include the default"
                " values 0 and 1; pass values="
            )

    def _find_variable(self, name: str, data: object) -> Values | None:
        """Return a numeric variable's fitted values, unless it is an indicator.

        A loaded result has only those in `data`.
        """
        if isinstance(self._partitioned_data, PartitionedData):
            scan = self._partitioned_data.partitioned_model.scan  # It retains the extremes.
            return scan.encoding.reader.read(scan.retained).take_variables([name])[name]
        if (model := self._get_model()) is None:
            if data is None:
                return None
            table = read_table(data, "data", self.spec.encoder.array_names)
            return table.read(name) if name in table.names and len(table.index) else None
        for variables in (model.data.variables, *[x.variables for x in model.data.random_terms]):
            if name in variables:
                return variables[name]
        names = model.data.encoder.names
        if name in names and model.is_indicator[names.index(name)]:
            return None
        return TrainingPopulation.from_model(model, None).restore_variable(name, "variable")


class RiskMethods(ContrastMethods):
    """The effects that average probabilities over rows."""

    @fill_docstring(level=LEVEL_DOC)
    def margins(self, level: float = 0.95) -> pd.DataFrame:
        """Estimate each variable's average marginal effect.

        The effect is the mean derivative of the probability for a numeric variable, and the mean
        risk difference from the reference level for a factor or an indicator. Random effects are
        integrated out. A fit uses the delta method, and a posterior gives the mean, the standard
        deviation and equal-tailed limits of its draws.

        Parameters
        ----------
        $level

        Returns
        -------
        DataFrame
            The columns ``effect``, ``se``, ``p`` (from a fit), ``lower`` and ``upper``, with a row
            per variable and, for a polytomous family, per outcome level.
        """
        check_fraction("level", level)
        self._require_probabilities()
        population = self._build_training_population("margins()")
        return compute_margins(self._build_estimator(), population, level)

    @fill_docstring(**_DOC)
    def estimate_risks(
        self,
        variable: str,
        values: object = None,
        *,
        by: object = None,
        data: object = None,
        weights: object = None,
        offset: object = None,
        at: Mapping[str, object] | None = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Estimate the standardised risk at each value of a variable (g-computation).

        It is the mean predicted probability with `variable` set to that value in every row. The
        rows are taken as fixed, and random effects are integrated out. A polytomous model has a
        row per outcome level, and a posterior gives its mean.

        Parameters
        ----------
        $variable
        $population
        $at
        $level

        Returns
        -------
        $returns

        Examples
        --------
        >>> import logitcore as lc
        >>> fit = lc.fit("switch ~ ns(arsenic, df=4) + distance", lc.datasets.wells())
        >>> fit.estimate_risks("arsenic", [1, 3])["estimate"].round(2).to_dict()
        {1: 0.56, 3: 0.72}
        """
        check_fraction("level", level)
        estimator = self._build_estimator()
        resolver, name = self._resolve_exposure(variable, values, data)
        setting = resolver.read_values(name, values)
        risks = self._standardize(estimator, resolver, setting, by, data, weights, offset, at)
        return effects.estimate_risks(estimator, risks, setting, level)

    @fill_docstring(**_DOC)
    def estimate_effect(
        self,
        variable: str,
        values: object = None,
        *,
        reference: object = None,
        scale: str = "difference",
        by: object = None,
        data: object = None,
        weights: object = None,
        offset: object = None,
        at: Mapping[str, object] | None = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Compare the standardised risks of `estimate_risks` with that at a reference value.

        A posterior gives the mean of a difference, and the median of a ratio.

        Parameters
        ----------
        $variable
        $reference
        scale : {"difference", "ratio", "odds_ratio"}, default="difference"
            The risk difference, the risk ratio, or the marginal odds ratio.
        $population
        $at
        $level

        Returns
        -------
        $returns

        Examples
        --------
        >>> import logitcore as lc
        >>> fit = lc.fit("switch ~ ns(arsenic, df=4) + distance", lc.datasets.wells())
        >>> fit.estimate_effect("arsenic", [1, 3], scale="ratio")["estimate"].round(2).to_dict()
        {3: 1.29}
        """
        check_fraction("level", level)
        check_choice("scale", scale, effects.SCALES)
        estimator = self._build_estimator()
        resolver, name = self._resolve_exposure(variable, values, data)
        setting = resolver.read_comparison(name, values, reference)
        risks = self._standardize(estimator, resolver, setting, by, data, weights, offset, at)
        return effects.compare_risks(estimator, risks, setting, effects.SCALES[scale], level)

    @abstractmethod
    def _build_training_population(self, feature: str) -> TrainingPopulation:
        """Return the fitted rows. Raise ValueError naming `feature` if the result was loaded."""

    def _require_probabilities(self) -> None:
        if isinstance(family := self.spec.family, Conditional):
            raise family.make_probability_error()

    def _resolve_exposure(
        self, variable: str, values: object, data: object
    ) -> tuple[VariableResolver, str]:
        self._require_probabilities()
        encoder, _ = append_random_covariates(self.spec.encoder, self.spec.random_terms)
        resolver = self._build_resolver(encoder)
        name = resolver.resolve_name(variable, "variable")
        if values is None:
            self._check_default_values(resolver, name, data)
        return resolver, name

    def _standardize(
        self,
        estimator: Estimator,
        resolver: VariableResolver,
        exposure: Setting,
        by: object,
        data: object,
        weights: object,
        offset: object,
        at: object,
    ) -> effects.LabelledEstimand:
        settings = [*resolver.read_fixed(at, [exposure.name]), exposure]
        population: Population
        if data is not None:
            first_row = np.zeros(1, dtype=np.intp)
            names = resolver.complete_values({x.name: x.values[first_row] for x in settings})
            population = Population.from_table(self.spec, data, names, weights, offset)
        elif weights is not None or offset is not None:
            raise ValueError("weights= and offset= require data=; the fitted rows keep their own")
        else:
            population = self._build_training_population("a standardised risk without data=")
        return effects.standardize_risks(estimator, resolver, population, settings, by)
