"""Serialization of a pooled fit, as the estimates of each imputation."""

from logitcore.inference.pooling import PooledSummary
from logitcore.mixed.pooling import PooledMixedSummary
from logitcore.model import ModelSpec
from logitcore.storage import fits, schema
from logitcore.storage.archive import Record
from logitcore.storage.schema_types import decode_value, encode_value


def build_record(summary: PooledSummary) -> Record:
    spec = summary.spec
    record: Record = {
        "kind": "pooled fit",
        "imputations": [fits.build_coefficient_record(x, spec) for x in summary.imputations],
        "df_resid": summary.df_resid,
        "design_df": summary.design_df,
    }
    if not isinstance(summary, PooledMixedSummary):
        return record
    terms = [encode_value(schema.TERM_ESTIMATES, x) for x in summary.imputation_terms]
    return record | {"kind": "mixed pooled fit", "imputation_terms": terms}


def read_summary(record: Record, spec: ModelSpec) -> PooledSummary:
    imputations = list(map(fits.read_coefficients, record["imputations"]))
    summary = PooledSummary.from_imputations(
        spec, imputations, record["df_resid"], record["design_df"]
    )
    if record["kind"] == "pooled fit":
        return summary
    terms = tuple(decode_value(schema.TERM_ESTIMATES, x) for x in record["imputation_terms"])
    return PooledMixedSummary(**vars(summary), imputation_terms=terms)
