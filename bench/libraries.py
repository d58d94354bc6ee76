"""logitcore, scikit-learn and statsmodels on a `Problem`."""

import warnings

import numpy as np
import statsmodels.api as sm
from scipy import linalg, sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import logitcore as lc
from problem import MAX_GRAM_COLUMNS, Library, Predictor, Solution


class Logitcore(Predictor):
    def fit_default_model(self):
        penalty = lc.Ridge(self.problem.ridge) if self.problem.ridge else None
        with warnings.catch_warnings(action="ignore", category=lc.SeparationWarning):
            return lc.fit(self.problem.X, self.problem.y, penalty=penalty, threads=1)

    def fit_model(self):
        result = self.fit_default_model()
        se = result.se.to_numpy() if self.problem.needs_se else None
        return Solution(result.coef.to_numpy(), se)

    def predict_rows(self, model, rows):
        return model.predict(rows)

    def compute_reference(self):
        """Return the solution in the peers' coding: with a ridge, one effect for every level."""
        coef, se = self.fit_model()
        coef = np.nan_to_num(coef, posinf=50, neginf=-50)  # Separated levels are infinite.
        if not (self.problem.ridge and self.problem.factor_names):
            return Solution(coef, se)
        sizes = [len(self.problem.X[name].cat.categories) - 1 for name in self.problem.factor_names]
        numeric, *contrasts = np.split(coef, len(coef) - np.cumsum(sizes[::-1])[::-1])
        effects = [np.append(0, contrast) for contrast in contrasts]
        intercept = numeric[0] + sum(effect.mean() for effect in effects)
        return Solution(np.hstack([intercept, numeric[1:], *(x - x.mean() for x in effects)]), se)


class ScikitLearn(Library):
    def list_solvers(self):
        """The coordinate descent solvers are meant for the lasso, and sag and saga for text."""
        problem = self.problem
        solvers = ["newton-cg", "lbfgs"] if problem.factor_names else ["lbfgs", "newton-cg"]
        solvers += ["liblinear"] * bool(problem.ridge)
        if problem.design.shape[1] <= MAX_GRAM_COLUMNS:
            solvers.insert(0 if problem.needs_se else len(solvers), "newton-cholesky")
        return solvers + ["newton-cd", "sag", "saga"] * sparse.issparse(problem.X)

    def fit_model(self, solver, tolerance):
        design = self.problem.encode_predictors()
        # liblinear penalises the intercept, in inverse proportion to intercept_scaling squared.
        options = {"intercept_scaling": 1e3} if solver == "liblinear" else {}
        max_iter = 50 if solver.startswith("sag") else 10_000  # sag cannot be interrupted.
        model = LogisticRegression(
            alpha=self.problem.ridge, solver=solver, tol=tolerance, max_iter=max_iter, **options
        ).fit(design, self.problem.y)
        coef = np.append(model.intercept_, model.coef_)
        return Solution(coef, _compute_se(design, coef) if self.problem.needs_se else None)


def _compute_se(design, coef):
    """scikit-learn has no standard errors, so invert the information of the sparse `design`."""
    eta = coef[0] + design @ coef[1:]
    weights = expit(eta) * expit(-eta)
    cross, gram = weights @ design, (design.T @ (sparse.diags_array(weights) @ design)).toarray()
    information = np.block([[weights.sum(), cross], [cross[:, None], gram]])
    return np.sqrt(linalg.inv(information).diagonal())


class Statsmodels(Library):
    def list_solvers(self):
        """It needs a dense design, which takes seconds per iteration with many levels."""
        problem = self.problem
        return [] if problem.factor_names or problem.ridge else ["lbfgs", "newton"]

    def fit_model(self, solver, tolerance):
        design = np.column_stack([np.ones(len(self.problem.y)), self.problem.design])
        options = {"tol": tolerance} if solver == "newton" else {"pgtol": tolerance, "factr": 10}
        result = sm.Logit(self.problem.y, design, check_rank=False).fit(
            method=solver, maxiter=1000, disp=False, skip_hessian=True, **options
        )
        return Solution(result.params)
