"""A fit's hypothesis tests."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from logitcore._utils.validation import check_choice
from logitcore.inference import likelihood_ratio, wald
from logitcore.inference.hypothesis_test import HypothesisTest
from logitcore.inference.proportional_odds import run_parallel_test
from logitcore.results import fit_report
from logitcore.results.fit_estimates import FitEstimates


class FitTests(FitEstimates):
    """The likelihood-ratio, Wald and score tests."""

    def drop1(self) -> pd.DataFrame:
        """Test each term that can be dropped without violating marginality.

        The tests are likelihood-ratio tests, or Wald tests if the covariance is robust.

        Returns
        -------
        DataFrame
            The columns ``df``, ``statistic`` and ``p``, and ``denominator_df`` for F tests.

        Examples
        --------
        >>> import logitcore as lc
        >>> wells = lc.datasets.wells()
        >>> lc.fit("switch ~ arsenic + distance", wells).drop1()["statistic"].round(1).to_dict()
        {'arsenic': 145.6, 'distance': 78.0}
        """
        structure, coefficients = self.spec.term_structure, self._summary.coefficients
        terms = structure.list_droppable_terms(structure.all_terms)
        indices_by_term = {structure.terms[k].name: structure.terms[k].columns for k in terms}
        if coefficients.is_robust:
            tests = wald.run_term_tests(coefficients, indices_by_term)
        else:
            tests = self.get_any_training_data("drop1()").run_drop_tests(terms)
        fields = ["df", "statistic", "p"]
        if not coefficients.has_normal_reference:
            fields.insert(1, "denominator_df")
        rows = [[getattr(test, field) for field in fields] for test in tests]
        return pd.DataFrame(rows, list(indices_by_term), fields)

    def lr_test(self, smaller: FitTests | None = None) -> HypothesisTest:
        """Run a likelihood-ratio test against a nested model.

        Parameters
        ----------
        smaller : Fit, optional
            An unpenalised fit of a nested model to the same rows. The default is the model with
            the intercept and offset alone.

        Returns
        -------
        HypothesisTest
            The chi-square ``statistic``, its ``df`` and ``p``.

        Raises
        ------
        ValueError
            If a fit has a robust covariance, or the models are not nested.

        Examples
        --------
        >>> import logitcore as lc
        >>> wells = lc.datasets.wells()
        >>> larger = lc.fit("switch ~ arsenic + distance", wells)
        >>> round(larger.lr_test(lc.fit("switch ~ arsenic", wells)).statistic, 1)
        78.0
        """
        if not isinstance(smaller, FitTests | None):
            raise ValueError(f"smaller must be a Fit, not {type(smaller).__name__}")
        for fit in filter(None, (self, smaller)):
            fit._check_likelihood_ratio("lr_test()")  # noqa: SLF001
        if smaller is None and (null_test := self._summary.null_test.value):
            return null_test
        if smaller is None or self._is_robust or smaller._is_robust:  # noqa: SLF001
            raise ValueError(
                "a likelihood-ratio test ignores robust and design-based errors; use wald_test()"
                " or drop1()"
            )
        outer, inner = (fit.get_training_data("lr_test(smaller)") for fit in (self, smaller))
        if outer.estimate.penalty or inner.estimate.penalty:
            raise ValueError("each penalised fit has a penalty of its own, so use drop1()")
        if inner.model.random_terms:
            raise ValueError("a model with random terms is not nested in one without them")
        likelihood_ratio.check_nested(outer.model, inner.model)
        fit_report.warn_if_crossing(outer)
        deviance_change = 2 * (outer.log_likelihood - inner.log_likelihood)
        return likelihood_ratio.make_test(deviance_change, self.rank - smaller.rank)

    def wald_test(
        self, hypothesis: wald.Hypothesis | None = None, value: ArrayLike = 0
    ) -> HypothesisTest:
        """Run a Wald test that coefficients, or linear combinations of them, equal `value`.

        Parameters
        ----------
        hypothesis : str, sequence of str, dict or array-like, optional
            Names of terms or coefficients; a dict of weights by name, for one combination; or a
            matrix with a row per combination. The default is all slopes.
        value : float or array-like, default=0
            The value of each coefficient or combination under the null hypothesis.

        Returns
        -------
        HypothesisTest
            A chi-square test, or an F test under CR2 or design-based errors. The statistic is NaN,
            with a warning, if the hypothesis is not estimable.
        """
        coefficients, slopes = self._summary.coefficients, self.spec.term_structure.slopes
        if hypothesis is None:
            if slopes and np.ndim(value) == 0 and value == 0:
                return wald.run_term_tests(coefficients, {"all slopes": slopes})[0]
            hypothesis = [self.spec.names[j] for j in slopes if not coefficients.aliased[j]]
        return wald.run_hypothesis_test(self.spec, coefficients, hypothesis, value)

    def parallel_test(self, method: str = "auto") -> HypothesisTest:
        """Test an ordinal model's proportional odds (parallel slopes) assumption.

        Parameters
        ----------
        method : {"auto", "lr", "score", "wald"}, default="auto"
            The default is the likelihood-ratio test. It is the score test under a robust
            covariance, or if non-parallel cumulative curves cross in more than 1% of the rows,
            where the likelihood-ratio test rejects far too often. Under a robust covariance with
            aliasing or separation it is the Wald test.

        Returns
        -------
        HypothesisTest
            The test of parallel slopes against a slope per logit.
        """
        check_choice("method", method, ["auto", "lr", "score", "wald"])
        self._require_independent_rows("parallel_test()")
        return run_parallel_test(self.get_training_data("parallel_test()"), method)

    def _check_likelihood_ratio(self, feature: str) -> None:
        """Raise ValueError naming `feature` in a subclass that has no likelihood-ratio tests."""

    @property
    def _is_robust(self) -> bool:
        return self._summary.coefficients.is_robust
