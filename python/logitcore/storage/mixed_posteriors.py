"""Serialization of the summary of a posterior with random effects."""

from logitcore._utils.lazy_value import Lazy
from logitcore.bayes.mixed_run import raise_undefined_mode
from logitcore.bayes.mixed_summary import MixedPosteriorSummary
from logitcore.model import ModelSpec
from logitcore.priors.covariance import CovariancePrior, HalfNormal
from logitcore.storage import posteriors, schema
from logitcore.storage.archive import Record
from logitcore.storage.schema_types import decode_value, encode_value


def build_record(summary: MixedPosteriorSummary) -> Record:
    sd_prior, correlation_prior = summary.covariance_prior
    sd_schema = schema.HALF_NORMAL if isinstance(sd_prior, HalfNormal) else schema.EXPONENTIAL
    return posteriors.build_draws_record(summary) | {
        "kind": "mixed posterior",
        "sd_prior": encode_value(sd_schema, sd_prior),
        "correlation_prior": encode_value(schema.LKJ_PRIOR, correlation_prior),
        "terms": encode_value(schema.TERM_DRAWS, summary.terms),
    }


def read_summary(record: Record, spec: ModelSpec) -> MixedPosteriorSummary:
    sd_schema = schema.HALF_NORMAL if "scale" in record["sd_prior"] else schema.EXPONENTIAL
    covariance_prior = CovariancePrior(
        decode_value(sd_schema, record["sd_prior"]),
        decode_value(schema.LKJ_PRIOR, record["correlation_prior"]),
    )
    return MixedPosteriorSummary(
        *posteriors.read_draws_fields(record, spec),
        Lazy(raise_undefined_mode),
        covariance_prior,
        decode_value(schema.TERM_DRAWS, record["terms"]),
    )
