"""Times glum's unpenalised logistic fit. Runs under the peer interpreter."""

import numpy as np
from glum import GeneralizedLinearRegressor

from harness import time_round
from subprocess_peer import run_peer_main


def time_fit(X, y, tolerance):
    def fit_model():
        model = GeneralizedLinearRegressor(family="binomial", gradient_tol=float(tolerance))
        result = model.fit(X, y)
        return np.append(result.intercept_, result.coef_)

    coef = fit_model()  # Also the warm-up, which an in-process peer gets from its accuracy check.
    return {"coef": coef, "seconds": time_round(fit_model)}


if __name__ == "__main__":
    run_peer_main(time_fit)
