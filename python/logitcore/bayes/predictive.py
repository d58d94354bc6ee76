"""Per-row posterior predictions and log likelihoods."""

import numpy as np

from logitcore import _core
from logitcore._utils.array_types import Floats
from logitcore._utils.progress import progress_bar
from logitcore.model import ConditionalLikelihood, Design, Likelihood, Logits, ModelSpec


def summarize_predictions(
    spec: ModelSpec,
    draws: Floats,
    design: Design,
    offset: Floats | None,
    type: str,
    probabilities: list[float],
) -> Floats:
    """Return the mean and then each quantile, with axes (statistic, row, output or logit)."""
    family, by_logit = spec.family, spec.layout.split_by_logit(draws)
    if type != "link":
        transform = _core.PredictorTransform.probabilities(family.native)
        width = family.output_count
    else:
        transform, width = _core.PredictorTransform.identity(family.logit_count), family.logit_count
        if family.link_sign < 0:
            by_logit, offset = -by_logit, None if offset is None else -offset
    with progress_bar(None, design.row_count, "Predicting") as on_progress:
        predictor_draws = design.build_predictor_draws(offset, by_logit, on_progress)
        table = predictor_draws.summarize(transform, probabilities)
    return table.reshape(width, 1 + len(probabilities), design.row_count).transpose(1, 2, 0)


def compute_probabilities(
    spec: ModelSpec, draws: Floats, design: Design, offset: Floats | None
) -> Floats:
    """Return the predicted probabilities, with axes (row, draw, output)."""
    family = spec.family
    coefficients = spec.layout.split_by_logit(draws).reshape(-1, design.column_count).T
    logits = design.select_rows(None).multiply(coefficients)  # The copy has the kernels' format.
    if offset is not None:
        logits += offset[:, None]
    probabilities = family.compute_probabilities(Logits(logits.reshape(-1, family.logit_count)))
    return probabilities.reshape(design.row_count, len(draws), family.output_count)


def compute_log_likelihoods(likelihood: Likelihood, theta: Floats) -> Floats:
    """Return weighted log likelihoods by draw and row or matched set, with all their constants."""
    if isinstance(likelihood, ConditionalLikelihood):
        by_set = likelihood.density.compute_set_log_likelihoods(theta.T, likelihood.threads)
        return by_set + likelihood.compute_set_log_constants()
    response, values = likelihood.response, np.empty((len(theta), likelihood.design.row_count))
    for row, point in zip(values, theta, strict=True):
        row[:] = likelihood.compute_row_log_likelihoods(point)
    values += response.compute_log_binomial_coefficients()
    values *= response.frequency_weights
    return values
