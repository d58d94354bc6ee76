"""Conversion between a result's summary and report, and the record of a saved file."""

from typing import Any

from logitcore._utils.report import Report
from logitcore._utils.validation import resolve_thread_count
from logitcore.bayes.mixed_summary import MixedPosteriorSummary
from logitcore.bayes.summary import PosteriorSummary
from logitcore.inference.pooling import PooledSummary
from logitcore.inference.regularization.summaries import BoundedSummary, PathSummary
from logitcore.inference.summary import FitSummary
from logitcore.mixed.summary import MixedFitSummary
from logitcore.storage import (
    fits,
    mixed_fits,
    mixed_posteriors,
    pooled_fits,
    posteriors,
    records,
    regularization,
    schema,
)
from logitcore.storage.archive import Record
from logitcore.storage.consistency import check_consistency
from logitcore.storage.migrations import upgrade_record
from logitcore.storage.schema_types import decode_value, encode_value

type Summary = FitSummary | PosteriorSummary | PathSummary

_MODULE_BY_KIND = {
    "fit": fits,
    "mixed fit": mixed_fits,
    "mixed posterior": mixed_posteriors,
    "pooled fit": pooled_fits,
    "mixed pooled fit": pooled_fits,
}


def build_record(summary: Summary, report: Report) -> Record:
    if isinstance(summary, BoundedSummary | PathSummary):
        return regularization.build_record(summary, report)
    if isinstance(summary, MixedFitSummary):
        record = mixed_fits.build_record(summary)
    elif isinstance(summary, PooledSummary):
        record = pooled_fits.build_record(summary)
    elif isinstance(summary, FitSummary):
        record = fits.build_record(summary)
    elif isinstance(summary, MixedPosteriorSummary):
        record = mixed_posteriors.build_record(summary)
    else:
        record = posteriors.build_record(summary)
    record["model"] = records.build_model_record(summary.spec)
    return record | {"report": encode_value(schema.REPORT, report)}


def read_record(record: Record, threads: int) -> tuple[Any, Report]:
    """Return the summary and the report of a `record` that matches the current schema."""
    if record["kind"] in regularization.KINDS:
        return regularization.read_summary(record, threads), _read_report(record)
    spec = records.read_model_spec(record["model"], threads)
    summary = _MODULE_BY_KIND.get(record["kind"], posteriors).read_summary(record, spec)
    return summary, _read_report(record)


def parse_file_record(record: Record, version: int) -> tuple[Summary, Report]:
    """Upgrade, validate and read an untrusted `record` of format `version`."""
    upgrade_record(record, version)
    if record["kind"] in regularization.KINDS:
        threads = resolve_thread_count(None)
        return regularization.parse_file_record(record, threads), _read_report(record)
    schema.check_schema(record)
    summary, report = read_record(record, resolve_thread_count(None))
    check_consistency(record, summary.spec)
    return summary, report


def _read_report(record: Record) -> Report:
    return decode_value(schema.REPORT, record["report"])  # type: ignore[no-any-return]
