"""glum on a `Problem`. Runs under the peer interpreter."""

import numpy as np
import pandas as pd
from glum import GeneralizedLinearRegressor, _solvers
from scipy.optimize import fmin_l_bfgs_b

from problem import MAX_GRAM_COLUMNS, Library, Predictor, Solution

# glum 3.4 passes iprint, which SciPy 1.18 rejects; without this its L-BFGS solver cannot run.
_solvers.fmin_l_bfgs_b = lambda *args, iprint=None, **options: fmin_l_bfgs_b(*args, **options)


class Glum(Library, Predictor):
    def list_solvers(self):
        """Coordinate descent cannot be interrupted, and is slow without a penalty."""
        if self.problem.design.shape[1] > MAX_GRAM_COLUMNS:
            return ["lbfgs"]
        return ["lbfgs", "irls-ls", "irls-cd"] if self.problem.ridge else ["irls-ls", "lbfgs"]

    def fit_model(self, solver, tolerance):
        X, y = self.problem.X, self.problem.y
        limits = {"max_iter": 10_000 if solver == "lbfgs" else 50, "max_inner_iter": 200}
        model = self._make_model(solver=solver, gradient_tol=tolerance, **limits).fit(X, y)
        se = model.std_errors(X, y, dispersion=1, robust=False) if self.problem.needs_se else None
        return Solution(np.append(model.intercept_, model.coef_), se)

    def fit_default_model(self):
        return self._make_model().fit(self.problem.X, self.problem.y)

    def predict_rows(self, model, rows):
        return model.predict(pd.DataFrame([rows]) if isinstance(rows, dict) else rows)

    def _make_model(self, **options):
        ridge, row_count = self.problem.ridge, len(self.problem.y)
        return GeneralizedLinearRegressor(
            family="binomial", alpha=ridge / row_count, drop_first=not ridge, **options
        )
