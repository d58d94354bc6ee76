"""Specification, fitting and prediction of the methods that a study compares."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from logitcore._utils.array_types import Floats
from logitcore._utils.validation import check_choice
from logitcore.data.weights import WEIGHT_KEYWORDS
from logitcore.estimation.fit import fit
from logitcore.estimation.mcmc import laplace, mcmc
from logitcore.estimation.rjmcmc import rjmcmc
from logitcore.estimation.stepwise import stepwise
from logitcore.inference.regularization.penalties import Lasso
from logitcore.results import Fit, Posterior, RegularizedFit
from logitcore.results.model_average import ModelAverage
from logitcore.results.result import Result

type FitFunction = Callable[..., Any]
type Methods = str | Iterable[str] | Mapping[str, str | FitFunction]

METHODS_BY_NAME: dict[str, FitFunction] = {
    "ml": fit,
    "aic": partial(stepwise, criterion="aic"),
    "bic": partial(stepwise, criterion="bic"),
    "p": partial(stepwise, criterion="p"),
    "firth": partial(fit, penalty="firth"),
    "lasso": partial(fit, penalty=Lasso()),
    "laplace": laplace,
    "mcmc": mcmc,
    "rjmcmc": rjmcmc,
}
_RANDOM_KEYWORDS = ("quadrature_points", "sd_prior", "correlation_prior")


@dataclass(frozen=True)
class Method:
    label: str
    call: FitFunction

    def fit(self, X: object, y: object, options: Mapping[str, object]) -> Any:
        # An estimator's bound `fit` mutates it, so concurrent folds each need a copy.
        is_estimator = hasattr(getattr(self._function, "__self__", None), "get_params")
        return (deepcopy(self.call) if is_estimator else self.call)(X, y, **options)

    def drop_random_keywords(self) -> Method:
        """Return the method without the keywords that need a formula with random terms."""
        if not isinstance(call := self.call, partial):
            return self
        keywords = {k: v for k, v in call.keywords.items() if k not in _RANDOM_KEYWORDS}
        return Method(self.label, partial(call.func, *call.args, **keywords))

    @property
    def is_builtin(self) -> bool:
        """Whether `call` is a model function or a `partial` of one."""
        return self._function in (fit, stepwise, laplace, mcmc, rjmcmc)

    @property
    def cost_rank(self) -> int:
        """The relative cost: 2 for `rjmcmc`, 1 for `mcmc` and 0 otherwise."""
        return 2 if self._function is rjmcmc else int(self._function is mcmc)

    @property
    def _function(self) -> FitFunction:
        return self.call.func if isinstance(self.call, partial) else self.call

    @property
    def fixed_keywords(self) -> Mapping[str, object]:
        """Keywords that override the shared ones. Any weight keyword overrides all three."""
        fixed = self.call.keywords if isinstance(self.call, partial) else {}
        has_weights = not fixed.keys().isdisjoint(WEIGHT_KEYWORDS)
        return dict.fromkeys(WEIGHT_KEYWORDS if has_weights else ()) | fixed


def parse_methods(methods: Methods) -> list[Method]:
    if isinstance(methods, Mapping):
        pairs = list(methods.items())
    else:
        is_iterable = isinstance(methods, Iterable) and not isinstance(methods, str)
        names: list[Any] = list(methods) if is_iterable else [methods]
        if any(map(callable, names)):
            raise ValueError("a callable in methods needs a label; pass methods as a dict")
        pairs = [(name, name) for name in names]
    if not pairs:
        raise ValueError("methods is empty")
    for _, method in pairs:
        if not callable(method):
            check_choice("each entry of methods", method, METHODS_BY_NAME)
    label, count = Counter(label for label, _ in pairs).most_common(1)[0]
    if count > 1:
        raise ValueError(f"methods lists {label!r} more than once")
    parsed = [Method(label, f if callable(f) else METHODS_BY_NAME[f]) for label, f in pairs]
    for method, keyword in product(parsed, ("survey", "cluster")):
        if method.fixed_keywords.get(keyword) is not None:
            raise ValueError(
                f"method {method.label!r} has {keyword}=, which a study's scores and their standard"
                " errors would ignore; use bootstrap_validate with cluster= and sampling_weights="
            )
    return parsed


def predict_risks(
    result: Any, new: Any, keywords: Mapping[str, Any], stat: str, event: str, label: Hashable
) -> Floats:
    """Return each new row's probability of `event`, whose value in the outcome is `label`."""
    if isinstance(result, Result) and result.event != event:
        raise ValueError(f"the result models the event {result.event!r}, not {event!r}")
    predicted: Any
    if isinstance(result, Posterior):
        predicted = result.predict(new, stat=stat, **keywords)
    elif hasattr(result, "predict_proba"):  # A classifier's predict gives classes.
        column = list(result.classes_).index(label)
        predicted = np.asarray(result.predict_proba(new, **keywords))[:, column]
    elif hasattr(result, "predict"):
        predicted = result.predict(new, **keywords)
    else:
        raise ValueError(f"the result, a {type(result).__name__}, has no predict method")
    risks = np.asarray(predicted, dtype=float)
    if risks.shape != new.shape[:1]:
        raise ValueError(f"predictions must have shape {new.shape[:1]}, not {risks.shape}")
    if len(invalid := risks[~((risks >= 0) & (risks <= 1))]):
        raise ValueError(f"predictions must be probabilities in [0, 1], not {invalid[0]}")
    return risks


def predict_levels(
    result: Any, new: Any, keywords: Mapping[str, Any], levels: Sequence[Hashable]
) -> Floats:
    """Return each new row's probabilities of `levels`; 0 for one that the result does not know."""
    if hasattr(result, "predict_proba"):
        predicted = pd.DataFrame(result.predict_proba(new, **keywords), columns=result.classes_)
    elif hasattr(result, "predict"):  # A posterior's default is the mean, which adds up to 1.
        predicted = result.predict(new, **keywords)
    else:
        raise ValueError(f"the result, a {type(result).__name__}, has no predict method")
    if isinstance(predicted, pd.DataFrame) and set(predicted.columns) <= set(levels):
        predicted = predicted.reindex(columns=list(levels), fill_value=0)
    risks, shape = np.asarray(predicted, dtype=float), (new.shape[0], len(levels))
    if risks.shape != shape:
        raise ValueError(f"predictions must have shape {shape}, not {risks.shape}")
    if not ((risks >= 0).all() and np.allclose(risks.sum(axis=1), 1)):
        raise ValueError("each row's predictions must be probabilities that add up to 1")
    return risks


def get_selected_terms(result: object) -> dict[str, float] | None:
    """Return each term's inclusion probability, or None if the method does not select."""
    if isinstance(result, ModelAverage):
        return dict(zip(result.terms, result.inclusion, strict=True))
    if isinstance(result, RegularizedFit):
        return dict.fromkeys(result.selected, 1.0)
    if isinstance(result, Fit) and hasattr(result, "steps"):
        return dict.fromkeys(result.terms, 1.0)
    return None
