"""Serialization of a posterior's summary."""

from logitcore._utils.array_types import Floats
from logitcore._utils.lazy_value import Lazy
from logitcore.bayes.inclusion_trace import InclusionTrace
from logitcore.bayes.run import SamplingInfo
from logitcore.bayes.summary import LaplaceSummary, ModelAverageSummary, PosteriorSummary
from logitcore.model import ModelSpec
from logitcore.priors import Prior
from logitcore.storage import schema
from logitcore.storage.archive import Record
from logitcore.storage.priors import build_prior_record, read_prior
from logitcore.storage.schema_types import decode_value, encode_value


def build_draws_record(summary: PosteriorSummary) -> Record:
    """Build the part of the record that every kind of posterior has."""
    return {
        "draws": summary.draws.value,
        "prior": build_prior_record(summary.prior),
        "run": encode_value(schema.RUN, summary.sampling_info),
    }


def read_draws_fields(
    record: Record, spec: ModelSpec
) -> tuple[ModelSpec, Prior, SamplingInfo, Lazy[Floats]]:
    """Read that part, as the first fields of a `PosteriorSummary`."""
    prior, info = read_prior(record["prior"]), decode_value(schema.RUN, record["run"])
    return spec, prior, info, Lazy.from_value(record["draws"])


def build_record(summary: PosteriorSummary) -> Record:
    record = build_draws_record(summary) | {"kind": "posterior", "mode": summary.mode.value}
    match summary:
        case LaplaceSummary(mean=mean, sd=sd, approximation_warnings=messages):
            return record | {"kind": "laplace", "mean": mean, "sd": sd, "problems": messages}
        case ModelAverageSummary(trace=trace):
            return record | {"kind": "model average", "indicators": trace.indicators}
    return record


def read_summary(record: Record, spec: ModelSpec) -> PosteriorSummary:
    fields = *read_draws_fields(record, spec), Lazy.from_value(record["mode"])
    match record["kind"]:
        case "laplace":
            return LaplaceSummary(*fields, record["mean"], record["sd"], record["problems"])
        case "model average":
            return ModelAverageSummary(*fields, InclusionTrace(record["indicators"]))
    return PosteriorSummary(*fields)
