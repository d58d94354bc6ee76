"""The classifier."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api.types import is_numeric_dtype
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from logitcore._utils.array_types import Floats
from logitcore._utils.validation import check_choice
from logitcore.data.lazy_frames import check_in_memory
from logitcore.data.sparse import is_sparse
from logitcore.data.weights import WEIGHT_KEYWORDS
from logitcore.errors import DataError, EstimabilityWarning, warn
from logitcore.estimation.regularization import needs_path_solver
from logitcore.formula.imputation import MISSING_CHOICES
from logitcore.results import Fit
from logitcore.sklearn.conversions import (
    MAX_PICKLED_COVARIANCE_SIZE,
    as_frame,
    copy_without_covariance,
    get_array_checks,
    get_declared_order,
    make_distinct_labels,
    resolve_nested_params,
)
from logitcore.sklearn.fitting import (
    BAYESIAN_METHODS,
    ORDINAL_FAMILIES,
    build_cv_penalty,
    fit_by_method,
    order_levels,
)
from logitcore.studies.methods import METHODS_BY_NAME

_MAX_ABS_SCORE = 1e6
_MISSING_MESSAGE = "X contains missing values (NaN); impute them, or pass missing='indicator'"
# Keywords that are constructor parameters, or would change the meaning of the classes or columns.
_RESERVED_KEYWORDS = frozenset(
    {"link", "family", "penalty", "prior", "intercept", "threads", "seed"}
    | {"event", "trials", "offset", "categorical", "survey", *WEIGHT_KEYWORDS}
)


class LogitClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Logistic regression as a scikit-learn classifier.

    Under separation a frequentist method warns, and uses the posterior mode under the default
    prior. So does ``method="ml"`` for over 200 slopes and at least as many columns as rows, or for
    over 10,000 slopes.

    Parameters
    ----------
    method : {"ml", "firth", "lasso", "aic", "bic", "p", "laplace", "mcmc", "rjmcmc"}
        Maximum likelihood (the default), Firth's penalty, the lasso with a cross-validated
        strength, stepwise selection by AIC, BIC or p-value, or one of the three Bayesian functions.
    link : str, default="logit"
        The link function, as in `logitcore.fit`.
    family : {"binomial", "multinomial", "cumulative", "adjacent"}, optional
        The default is binomial for two classes, and multinomial for more. An ordinal family takes
        the order from numbers, an ordered categorical, or ``options={"levels": [...]}``.
    penalty : Ridge, Lasso or ElasticNet, optional
        A penalty for ``method="ml"``. The default is none. Any `Ridge` but ``Ridge("cv")`` needs
        two classes.
    prior : prior, optional
        The prior of a Bayesian method, as in `logitcore.mcmc`.
    fit_intercept : bool, default=True
        Whether the model has an intercept.
    class_weight : dict or "balanced", optional
        A weight by class label, which multiplies `sample_weight`. ``"balanced"`` gives every class
        the same total weight. The probabilities then refer to the reweighted sample.
    missing : {"error", "drop", "indicator"}, default="error"
        The treatment of missing values in `X`. The last two are as in `logitcore.fit`, but only
        ``"indicator"`` can predict an incomplete row.
    options : dict, optional
        Further keywords of the model function, such as ``{"iters": 10_000}``. Weights, `event`,
        `trials`, `offset` and `categorical` are not allowed.
    random_state : int or RandomState, optional
        Seeds a Bayesian method, or the folds of ``"lasso"``.
    threads : int, optional
        The maximum number of threads. The default is the number of available CPUs.

    Attributes
    ----------
    result_ : Fit or Posterior
        The full result, with standard errors, intervals and a report. A pickle of the classifier
        omits its training data and, above 1,000 coefficients, a fit's model-based covariance.
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels.
    n_iter_ : ndarray of shape (1,)
        The number of Newton iterations or, for a Bayesian method, of draws per chain.
    n_features_in_ : int
        The number of columns of `X`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The column names of `X`, if they are all strings.

    Examples
    --------
    >>> import logitcore as lc
    >>> from logitcore.sklearn import LogitClassifier
    >>> wells = lc.datasets.wells()
    >>> X, y = wells[["arsenic", "distance"]], wells["switch"]
    >>> classifier = LogitClassifier().fit(X, y)
    >>> classifier.coef_.round(3)
    array([[ 0.461, -0.009]])
    >>> classifier.predict(X[:2]).tolist()
    ['yes', 'no']
    """

    def __init__(
        self,
        method: str = "ml",
        *,
        link: str = "logit",
        family: str | None = None,
        penalty: object = None,
        prior: object = None,
        fit_intercept: bool = True,
        class_weight: dict[Any, float] | str | None = None,
        missing: str = "error",
        options: dict[str, Any] | None = None,
        random_state: Any = None,
        threads: int | None = None,
    ) -> None:
        self.method = method
        self.link = link
        self.family = family
        self.penalty = penalty
        self.prior = prior
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.missing = missing
        self.options = options
        self.random_state = random_state
        self.threads = threads

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : {array-like, sparse array} of shape (n_samples, n_features)
            The predictors. A categorical or text column of a data frame is a factor.
        y : array-like of shape (n_samples,)
            The class labels.
        sample_weight : array-like of shape (n_samples,), optional
            Frequency weights, which may be fractional.

        Returns
        -------
        LogitClassifier
            This estimator.
        """
        keywords = self._build_keywords()
        order = keywords.pop("levels", None)
        if order is None and self.family in ORDINAL_FAMILIES:
            order = get_declared_order(y)  # validate_data drops it.
        X, y = self._validate_training_data(X, y)
        if y.dtype.kind not in "biu":  # The check takes longer than a small fit.
            check_classification_targets(y)
        codes, self.classes_ = pd.factorize(y, sort=True)
        if len(self.classes_) > 2 and self._is_binary_only():
            raise ValueError(
                "Only binary classification is supported by this penalty, link or family; for more"
                " classes use method='laplace' with a prior, or family='cumulative' with a link"
            )
        if sample_weight is not None:
            weights = np.asarray(sample_weight)
            keywords["frequency_weights"] = weights if weights.ndim else np.full(len(y), weights)
        if self.class_weight is not None:
            weights = keywords.get("frequency_weights", np.ones(len(y)))
            class_weights = compute_class_weight(
                self.class_weight, classes=self.classes_, y=y, sample_weight=weights
            )
            keywords["frequency_weights"] = weights * class_weights[codes]

        if penalty := build_cv_penalty(self.method, self.random_state, keywords, codes):
            keywords["penalty"] = penalty

        self._labels = make_distinct_labels(self.classes_.tolist())
        outcome: object = y
        if len(self.classes_) > 2 or self.family not in (None, "binomial"):
            keywords["family"] = self.family or "multinomial"
            keywords["levels"] = order_levels(
                self.classes_.tolist(), self.family, order, codes, keywords.get("frequency_weights")
            )
        elif len(self.classes_) == 2 and self._labels != [0, 1]:
            keywords["event"] = self._labels[1]
        if "family" in keywords or "event" in keywords:
            outcome = pd.Categorical.from_codes(codes, pd.Index(self._labels))
        self.result_ = result = fit_by_method(self.method, X, outcome, codes, keywords)
        self.n_iter_ = np.array(
            [result.iterations if isinstance(result, Fit) else result.draws.shape[1]]
        )
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Predict class probabilities; for a Bayesian method, their posterior means.

        Parameters
        ----------
        X : {array-like, sparse array} of shape (n_samples, n_features)
            The predictors.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The probabilities, in the order of `classes_`.
        """
        probabilities = self._predict(X)
        if probabilities.ndim == 1:
            return np.array([1 - probabilities.to_numpy(), probabilities.to_numpy()]).T
        return np.asarray(probabilities.reindex(columns=self._labels, fill_value=0))

    def predict_log_proba(self, X: ArrayLike) -> Floats:
        """Predict the logarithms of the class probabilities.

        Parameters
        ----------
        X : {array-like, sparse array} of shape (n_samples, n_features)
            The predictors.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The logarithm of `predict_proba`.
        """
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def decision_function(self, X: ArrayLike) -> Floats:
        """Compute scores, which are finite even if a probability is 0 or 1.

        Parameters
        ----------
        X : {array-like, sparse array} of shape (n_samples, n_features)
            The predictors.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            The log odds of the second class or, with more than two, each log probability.
        """
        check_is_fitted(self)
        is_binary_logit = self.result_.family == "binomial" and self.link == "logit"
        if is_binary_logit and isinstance(self.result_, Fit):
            return np.asarray(self._predict(X, "link")).clip(-_MAX_ABS_SCORE, _MAX_ABS_SCORE)
        scores = self.predict_log_proba(X).clip(min=-_MAX_ABS_SCORE)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: ArrayLike) -> Any:
        """Predict the most probable class.

        Parameters
        ----------
        X : {array-like, sparse array} of shape (n_samples, n_features)
            The predictors.

        Returns
        -------
        ndarray of shape (n_samples,)
            The class labels.
        """
        # Use the scores, because probabilities round log odds near 0 to a tie.
        scores = self.decision_function(X)
        class_indices = scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0).astype(int)
        return self.classes_[class_indices]

    @property
    def coef_(self) -> Floats:
        """The slopes, with a row per logit and a column per entry of `coef_names_`."""
        names = self.coef_names_
        # A constant column named "Intercept" is reported in intercept_, so it is 0 here.
        return np.where(np.equal(names, "Intercept"), 0, self._get_coefficients(names))

    @property
    def coef_names_(self) -> list[str]:
        """The columns of `X` or, with factors or missing indicators, those of the design matrix.

        A column of `X` that is dropped or aliased has the slope 0.
        """
        check_is_fitted(self)
        encoder, names = self.result_.spec.encoder, self._get_feature_names()
        design_names = self.result_.coef.index[encoder.has_intercept :]
        return names if set(names).issuperset(design_names) else list(design_names)

    @property
    def intercept_(self) -> Floats:
        """The intercept of each logit."""
        return self._get_coefficients(["Intercept"])[:, 0]

    def set_params(self, **params: Any) -> Self:
        """Set constructor parameters, and arguments of the penalty or the prior.

        Parameters
        ----------
        **params
            Values by name, such as ``penalty__strength=0.01``. A penalty or a prior is immutable,
            so a changed copy replaces it.

        Returns
        -------
        LogitClassifier
            This estimator.
        """
        super().set_params(**resolve_nested_params(self, params))
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = not self._is_binary_only()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self._get_missing() == "indicator"
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """Pickle `result_` as `load` would return it, without the training data."""
        state = dict(super().__getstate__())
        if (result := state.get("result_")) is not None:
            if isinstance(result, Fit) and len(result.spec.names) > MAX_PICKLED_COVARIANCE_SIZE:
                result = copy_without_covariance(result)
            state["result_"] = result.copy_without_training_data()
        return state

    def _validate_training_data(self, X: Any, y: Any) -> tuple[Any, Any]:
        check_in_memory(X, "X")
        frame = as_frame(X)
        self._has_factors = frame is not None and not all(map(is_numeric_dtype, frame.dtypes))
        if frame is not None and self._has_factors:
            y = validate_data(self, y=y)
            validate_data(self, frame, y, skip_check_array=True)
            check_consistent_length(frame, y)
            if self._get_missing() == "error" and frame.isna().any(axis=None):
                raise ValueError(_MISSING_MESSAGE)
            return frame.set_axis(self._get_feature_names(), axis=1), np.asarray(y)
        X, y = validate_data(self, X, y, **get_array_checks(self._get_missing() != "error"))
        if hasattr(self, "feature_names_in_") and not is_sparse(X):
            X = pd.DataFrame(np.asarray(X), columns=self.feature_names_in_, copy=False)
        return X, np.asarray(y)

    def _get_missing(self) -> Any:
        return (
            self.options.get("missing", self.missing)
            if isinstance(self.options, dict)
            else self.missing
        )

    def _is_binary_only(self) -> bool:
        is_binomial = self.family == "binomial" or (self.link != "logit" and not self.family)
        has_binary_penalty = self.penalty is not None and not needs_path_solver(self.penalty, None)
        return is_binomial or self.method == "firth" or has_binary_penalty

    def _build_keywords(self) -> dict[str, Any]:
        check_choice("method", self.method, METHODS_BY_NAME)
        if reserved := sorted(_RESERVED_KEYWORDS.intersection(self.options or {})):
            raise ValueError(
                f"options cannot contain {reserved[0]!r}; use the constructor parameter if there is"
                " one, or else preprocess X, y or sample_weight"
            )
        check_choice("missing", missing := self._get_missing(), ("error", *MISSING_CHOICES))
        keywords = {"link": self.link, "intercept": self.fit_intercept, "threads": self.threads}
        for name, methods in {"penalty": ("ml",), "prior": BAYESIAN_METHODS}.items():
            if (value := getattr(self, name)) is not None:
                check_choice(f"with a {name}, method", self.method, methods)
                keywords[name] = value
        if self.method in BAYESIAN_METHODS:
            keywords["seed"] = check_random_state(self.random_state).randint(2**31)
        return (
            keywords | (self.options or {}) | {"missing": "drop" if missing == "error" else missing}
        )

    def _get_feature_names(self) -> list[str]:
        default = (f"x{j}" for j in range(self.n_features_in_))
        return list(getattr(self, "feature_names_in_", default))

    def _predict(self, X: ArrayLike, type: str = "response") -> Any:
        check_is_fitted(self)
        check_in_memory(X, "X")
        keywords = {"non_estimable": "extrapolate"} if isinstance(self.result_, Fit) else {}
        predict = partial(self.result_.predict, type=type, **keywords)  # Every row gets a score.
        if self._has_factors:
            return self._predict_with_factors(X, predict)
        if not self._can_skip_validation(X):
            checks = get_array_checks(self._get_missing() == "indicator")
            X = validate_data(self, X, reset=False, **checks)
        return predict(X)

    def _predict_with_factors(self, X: Any, predict: Callable[..., Any]) -> Any:
        frame = as_frame(X)
        validate_data(self, X if frame is None else frame, reset=False, skip_check_array=True)
        X = X if frame is None else frame.set_axis(self._get_feature_names(), axis=1)
        try:
            predicted = predict(X)
        except DataError as error:
            predicted = predict(X, unseen="average")  # Any other cause raises again.
            warn(f"{error}. Unseen levels get their factor's average effect.", EstimabilityWarning)
        if predicted.isna().any(axis=None) and self._get_missing() != "indicator":
            raise ValueError(_MISSING_MESSAGE)
        return predicted

    def _can_skip_validation(self, X: ArrayLike) -> bool:
        """Return whether `X` is already valid; validation takes longer than a small prediction."""
        if type(X) is not np.ndarray or hasattr(self, "feature_names_in_"):
            return False
        has_expected_shape = X.size > 0 and X.shape[1:] == (self.n_features_in_,)
        return bool(has_expected_shape and X.dtype == np.float64 and np.isfinite(np.vdot(X, X)))

    def _get_coefficients(self, names: list[str]) -> Floats:
        check_is_fitted(self)
        table = pd.DataFrame(self.result_.coef).drop(getattr(self.result_, "aliased", []))
        return np.asarray(table.reindex(names, fill_value=0).T)
