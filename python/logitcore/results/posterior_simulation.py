"""Outcomes simulated from the prior or posterior predictive distribution."""

import numpy as np

from logitcore._utils.array_types import Floats
from logitcore._utils.docstrings import fill_docstring
from logitcore._utils.validation import check_choice, check_count
from logitcore.bayes.simulation import OutcomeSimulator
from logitcore.bayes.simulation_rows import SimulationRows
from logitcore.bayes.summary import PosteriorSummary
from logitcore.mixed.new_rows import RANDOM_EFFECTS_CHOICES
from logitcore.results.posterior_base import PosteriorBase
from logitcore.results.prediction_rows import PREDICTION_DOC, check_prediction_options

SIMULATED_EFFECTS_DOC = """
random_effects : {"conditional", "marginal", "zero"}, default="conditional"
    With random terms, ``"conditional"`` uses the draws of each known group's effects,
    ``"marginal"`` draws new effects for every group, and ``"zero"`` sets them to 0.
"""


class PosteriorSimulation[S: PosteriorSummary](PosteriorBase[S]):
    """The method of `Posterior` that simulates outcomes."""

    @fill_docstring(**PREDICTION_DOC, random_effects=SIMULATED_EFFECTS_DOC)
    def simulate_outcomes(
        self,
        new: object = None,
        seed: int | None = None,
        *,
        thin: int = 1,
        trials: object = None,
        random_effects: str = "conditional",
        offset: object = None,
        unseen: str = "error",
    ) -> Floats:
        """Simulate each row's outcome under each draw: the posterior or prior predictive draws.

        A training row stands for its trials times its frequency weight, as independent
        observations. A matched set keeps its number of events. The rows of a new group share the
        effects that are drawn for it.

        Parameters
        ----------
        $new
        seed : int, optional
            A seed, which gives the same outcomes on any number of threads.
        thin : int, default=1
            The interval between the draws that are used.
        trials : int, array-like or str, optional
            The numbers of trials of `new`, which are required if the fit had ``trials=``.
        $random_effects
        $offset
        $unseen

        Returns
        -------
        ndarray
            The numbers of events, with axes (chain, draw, row). A polytomous family gives indices
            in `levels` or, for training rows with frequency weights, counts on a last axis of
            levels.

        Examples
        --------
        >>> import logitcore as lc
        >>> posterior = lc.mcmc("heart ~ age", lc.datasets.heart(), seed=0)
        >>> posterior.simulate_outcomes({"age": [50, 70]}, seed=0).shape
        (4, 2000, 2)
        """
        check_prediction_options("response", None, unseen)
        thin, spec = check_count("thin", thin), self.spec
        if new is None:
            if trials is not None or offset is not None:
                raise ValueError(
                    "trials= and offset= require new=; the training rows keep their own"
                )
            feature, is_used = "simulation without new=", None
            data = self.get_training_data(feature).model.data
            if data.rows is not None:
                is_used = np.zeros(len(data.input_index), dtype=bool)
                is_used[data.rows] = True
            return self.build_simulator(feature, random_effects).simulate(
                thin, seed, float, is_used
            )
        self._check_random_effects(random_effects)
        if spec.family.is_conditional:
            raise ValueError(
                "with strata=, outcomes are simulated given each training set's number of events;"
                " omit new="
            )
        if trials is None and self._has_trials():
            raise ValueError(
                "the model was fitted with trials=, so pass trials= for the new rows too: a column"
                " name, a vector or a number"
            )
        encoded = self._prepare_prediction_rows(new, offset, unseen)
        rows = SimulationRows.from_new_rows(
            spec,
            new,
            encoded.design,
            encoded.offset,
            trials=trials,
            random_effects=random_effects,
            unseen=unseen,
        )
        return OutcomeSimulator(self._summary, rows).simulate(thin, seed)

    def build_simulator(
        self, feature: str, random_effects: str = "conditional", expands_weights: bool = False
    ) -> OutcomeSimulator:
        """Return the simulator of the rows used. This method is internal."""
        self._check_random_effects(random_effects)
        model = self.get_training_data(feature).model
        rows = SimulationRows.from_model(model, random_effects, expands_weights)
        return OutcomeSimulator(self._summary, rows)

    def _check_random_effects(self, random_effects: str) -> None:
        check_choice("random_effects", random_effects, RANDOM_EFFECTS_CHOICES)
        if random_effects != "conditional" and not self.spec.random_terms:
            raise ValueError("random_effects= needs a model with random terms, such as (1 | g)")

    def _has_trials(self) -> bool:
        """A saved file records this only in its report."""
        if self._training_data is None:
            return self._report().header_fields.get("Event", "").endswith(" trials)")
        return self._training_data.model.response.trials is not None
