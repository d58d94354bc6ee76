"""Serialization of the summary of a fit with random effects."""

from logitcore._utils.lazy_value import Lazy
from logitcore.mixed.summary import MixedFitSummary
from logitcore.model import ModelSpec
from logitcore.storage import fits, schema
from logitcore.storage.archive import Record
from logitcore.storage.schema_types import decode_value, encode_value


def build_record(summary: MixedFitSummary) -> Record:
    random_effects = {
        "quadrature_points": summary.quadrature_points,
        "terms": encode_value(schema.TERM_ESTIMATES, summary.terms.value),
        "sd_limits": summary.sd_limits.value,
    }
    return fits.build_record(summary) | {"kind": "mixed fit", "random_effects": random_effects}


def read_summary(record: Record, spec: ModelSpec) -> MixedFitSummary:
    values = record["random_effects"]
    return MixedFitSummary(
        **vars(fits.read_summary(record, spec)),
        quadrature_points=values["quadrature_points"],
        terms=Lazy.from_value(decode_value(schema.TERM_ESTIMATES, values["terms"])),
        sd_limits=Lazy.from_value(values["sd_limits"]),
    )
