"""`auc` on 1,000,000 simulated rows, and on the fitted probabilities of a real table."""

from functools import partial

import numpy as np
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import logitcore as lc
from harness import compare_times
from tables import load_flights

ROW_COUNT = 1_000_000


def compare_auc(label, y, scores):
    call, baseline = partial(lc.auc, y, scores, threads=1), partial(roc_auc_score, y, scores)
    np.testing.assert_allclose(call(), baseline())
    return compare_times(label, call, {"scikit-learn": baseline})


def run_suite():
    rng = np.random.default_rng(0)
    uniform, normal = rng.random(ROW_COUNT), rng.standard_normal(ROW_COUNT)
    scores_by_distribution = {
        "uniform": uniform,
        "normal": normal,
        "skewed": expit(3 * normal - 6),
        "101 distinct": uniform.round(2),
    }
    for distribution, scores in scores_by_distribution.items():
        y = (rng.random(ROW_COUNT) < expit((scores - scores.mean()) / scores.std() - 1)).astype(int)
        yield compare_auc(f"{distribution} scores", y, scores)
    table = load_flights(columns=["distance", "carrier", "origin", "month"])
    yield compare_auc(table.name, table.y, lc.fit(table.predictors, table.y).predict().to_numpy())
