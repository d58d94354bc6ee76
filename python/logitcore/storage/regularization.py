"""The schema, serialization and consistency of penalised and bounded results.

A penalised result's model has only the terms with a nonzero coefficient. Of the others only the
names remain, and the default names of an array's columns are stored as their count.
"""

from types import NoneType
from typing import Any

import numpy as np

from logitcore._utils.report import Report
from logitcore._utils.sparse import read_rows
from logitcore.data.table import MAX_COLUMNS, build_default_names
from logitcore.formula.layout import INTERCEPT
from logitcore.inference.regularization.summaries import (
    BoundedSummary,
    Candidates,
    PathSummary,
    RegularizedSummary,
    Selection,
    ValidationCurve,
)
from logitcore.model import ModelSpec
from logitcore.storage import consistency, fits, records, schema
from logitcore.storage.archive import Record
from logitcore.storage.schema_types import (
    ClassSchema,
    decode_value,
    encode_value,
    find_mismatch,
    make_array_predicate,
    make_mapping_predicate,
)

type Summary = BoundedSummary | PathSummary

_BOUNDED, _REGULARIZED, _PATH = KINDS = "bounded fit", "regularized fit", "regularization path"
_VECTOR, _MASK = make_array_predicate("f", 1), make_array_predicate("b", 1)
_ANY_VECTOR = make_array_predicate("f", 1, is_finite=False)
_CURVE_ARRAYS = {
    "strengths": _VECTOR,
    "log_losses": _ANY_VECTOR,
    "standard_errors": _ANY_VECTOR,
    "selected_counts": _VECTOR,
    "converged": _MASK,
}
_CURVE_FIELDS = {
    "rule": lambda x: x in ("min", "1se"),
    "description": str,
    "skipped_fold_count": int,
}
_SELECTION = ClassSchema(
    Selection,
    {
        "strength": float,
        "l1_ratio": float,
        "selected_terms": [str],
        "curve": (NoneType, ClassSchema(ValidationCurve, _CURVE_ARRAYS | _CURVE_FIELDS)),
    },
)
_PATH_ARRAYS = {
    "strengths": _VECTOR,
    "logliks": _ANY_VECTOR,
    "selected_counts": make_array_predicate("i", 1),
    "converged": _MASK,
}
# None stands for the names of the array's columns, and for those of the slopes.
_CANDIDATES = {
    "default_name_count": (NoneType, lambda x: type(x) is int and 0 <= x <= MAX_COLUMNS),
    "slope_names": (NoneType, [str]),
    "term_names": (NoneType, [str]),
}
_BOUNDS = {"active_bounds": make_mapping_predicate(str, lambda x: x in ("lower", "upper"))}
_SCHEMA_BY_KIND = {
    _BOUNDED: schema.FIT | _BOUNDS,
    _REGULARIZED: schema.FIT | _BOUNDS | {"candidates": _CANDIDATES, "regularization": _SELECTION},
    _PATH: schema.RESULT
    | _PATH_ARRAYS
    | {"candidates": _CANDIDATES, "coefficients": schema.SPARSE_MATRIX, "scales": _VECTOR},
}


def build_record(summary: Summary, report: Report) -> Record:
    record = {
        "model": records.build_model_record(summary.spec),
        "report": encode_value(schema.REPORT, report),
    }
    if isinstance(summary, PathSummary):
        record |= {key: getattr(summary, key) for key in (*_PATH_ARRAYS, "scales")}
        record |= {"kind": _PATH, "coefficients": fits.build_sparse_record(summary.coefficients)}
    else:
        record |= fits.build_record(summary)
        record |= {"kind": _BOUNDED, "active_bounds": dict(summary.active_bounds)}
    if isinstance(summary, RegularizedSummary):
        record |= {
            "kind": _REGULARIZED,
            "regularization": encode_value(_SELECTION, summary.selection),
        }
    if isinstance(summary, RegularizedSummary | PathSummary):
        record["candidates"] = names = _build_candidates_record(summary.candidates, summary.spec)
        if names["default_name_count"] is not None:
            record["model"]["array_names"] = None
    return record


def read_summary(record: Record, threads: int) -> Summary:
    """Return the summary of a `record` that matches its schema."""
    model, kind = record["model"], record["kind"]
    if kind != _BOUNDED and (count := record["candidates"]["default_name_count"]) is not None:
        model = model | {"array_names": build_default_names(count)}
    spec = records.read_model_spec(model, threads)
    if kind == _PATH:
        table = record["coefficients"]
        if not consistency.is_csr_matrix(table):
            raise ValueError("its sparse matrices' arrays do not agree")
        return PathSummary(
            spec,
            _read_candidates(record["candidates"], spec),
            coefficients=read_rows(
                (table["width"], table["offsets"], table["indices"], table["values"])
            ),
            **{key: record[key] for key in (*_PATH_ARRAYS, "scales")},
        )
    fields = vars(fits.read_summary(record, spec)) | {"active_bounds": record["active_bounds"]}
    if kind == _BOUNDED:
        return BoundedSummary(**fields)
    selection = decode_value(_SELECTION, record["regularization"])
    candidates = _read_candidates(record["candidates"], spec)
    return RegularizedSummary(**fields, candidates=candidates, selection=selection)


def parse_file_record(record: Record, threads: int) -> Summary:
    """Validate and read an untrusted `record`."""
    if (path := find_mismatch(record, _SCHEMA_BY_KIND[record["kind"]])) is not None:
        raise ValueError(f"result{path} has the wrong type or keys")
    summary = read_summary(record, threads)
    consistency.run_checks(consistency.generate_result_checks(record, summary.spec))
    consistency.run_checks(_generate_checks(record, summary))
    return summary


def _build_candidates_record(candidates: Candidates, spec: ModelSpec) -> Record:
    array_names, slope_names = spec.encoder.array_names, candidates.column_names
    slope_names = slope_names[spec.encoder.has_intercept :]
    has_default_names = array_names and array_names == build_default_names(len(array_names))
    return {
        "default_name_count": len(array_names or ()) if has_default_names else None,
        "slope_names": None if slope_names == array_names else slope_names,
        "term_names": None if candidates.term_names == slope_names else candidates.term_names,
    }


def _read_candidates(record: Record, spec: ModelSpec) -> Candidates:
    slope_names: Any = record["slope_names"]
    slope_names = tuple(spec.encoder.array_names or () if slope_names is None else slope_names)
    term_names = slope_names if record["term_names"] is None else tuple(record["term_names"])
    return Candidates((INTERCEPT,) * spec.encoder.has_intercept + slope_names, term_names)


def _generate_checks(record: Record, summary: Summary) -> consistency.Checks:
    spec, names = summary.spec, summary.spec.names
    if isinstance(summary, RegularizedSummary | PathSummary):
        names = summary.candidates.list_parameter_names(spec.family)
        yield "candidates and columns", len(names) == len({*names, *spec.names})
    if isinstance(summary, PathSummary):
        shapes = {(len(record[key]), len(spec.names)) for key in _PATH_ARRAYS}
        yield "strengths and coefficients", shapes == {summary.coefficients.shape}
        yield "scales and columns", len(summary.scales) == len(spec.names)
        yield "strengths", np.min(summary.strengths, initial=np.inf) >= 0 and len(summary.strengths)
        return
    yield from consistency.generate_fit_checks(record, len(spec.names))
    yield "bounds and columns", summary.active_bounds.keys() <= set(names)
    if isinstance(summary, RegularizedSummary):
        terms = summary.selection.selected_terms
        yield "selected terms and candidates", set(terms) <= set(summary.candidates.term_names)
        if curve := record["regularization"]["curve"]:
            yield "cross-validation results", len({len(curve[key]) for key in _CURVE_ARRAYS}) == 1
