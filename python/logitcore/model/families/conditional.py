"""The family of a binary outcome in matched sets, whose intercepts are conditioned out."""

from typing import NoReturn

from logitcore.model.families.binomial import Binomial


class Conditional(Binomial):
    """Its linear predictor is a log odds ratio within a set, and maps to no probability."""

    name = "conditional"
    title_prefix = "conditional "
    is_conditional = requires_logit = True

    @property
    def native(self) -> NoReturn:
        raise self.make_probability_error()

    def require_binomial(self, feature: str) -> NoReturn:
        raise self.make_unsupported_error(feature)

    def make_unsupported_error(self, feature: str) -> ValueError:
        return ValueError(
            f"{feature} is not defined with strata=, as a conditional model has no intercept, and"
            " its rows are not independent"
        )

    def make_probability_error(self) -> ValueError:
        return ValueError(
            "a model with strata= does not estimate the sets' intercepts, so it gives no absolute"
            " probabilities; use odds_ratios(), or predict(type='link') for log odds ratios within"
            " a set"
        )

    def _evaluate_inverse_link(self, *_: object, **__: object) -> NoReturn:
        raise self.make_probability_error()
