"""Serialization of a fit's summary. Every key is a literal, so renames cannot change the format."""

from logitcore._utils.lazy_value import Lazy
from logitcore._utils.sparse import SparseRows, read_rows, write_rows
from logitcore.inference import degrees_of_freedom
from logitcore.inference.coefficients import Coefficients
from logitcore.inference.covariance_factor import CovarianceFactor
from logitcore.inference.estimability import Estimability, Subspace
from logitcore.inference.summary import FitCriteria, FitStatistics, FitSummary
from logitcore.model import ModelSpec
from logitcore.model.term_structure import TermStructure
from logitcore.storage import schema
from logitcore.storage.archive import Record
from logitcore.storage.schema_types import decode_value, encode_value


def build_record(summary: FitSummary) -> Record:
    statistics = summary.statistics.value
    penalty = {"loglik": statistics.penalized_loglik, "ridge_constants": statistics.ridge_constants}
    return {
        "kind": "fit",
        "coefficients": build_coefficient_record(
            summary.coefficients, summary.spec, summary.separated_variable_count
        ),
        "statistics": {
            "converged": summary.converged,
            "iterations": summary.iterations,
            "rank": summary.rank,
            "null_deviance": summary.null_deviance.value,
            **{key: getattr(statistics, key) for key in schema.STATISTICS_KEYS},
            **{key: getattr(summary.criteria.value, key) for key in schema.CRITERIA_KEYS},
        },
        "pseudo_r2": summary.pseudo_r2.value,
        "null_test": encode_value(schema.NULL_TEST, summary.null_test.value),
        "penalty": {key: value for key, value in penalty.items() if value is not None},
        "selection": encode_value(schema.HISTORY, summary.history),
        "settings": dict(summary.settings),
    }


def build_coefficient_record(
    coefficients: Coefficients, spec: ModelSpec, separated_variable_count: int = 0
) -> Record:
    if estimability := coefficients.estimability:
        estimability = estimability.remove_training_rows(separated_variable_count)
    record: Record = encode_value(schema.COEFFICIENTS, coefficients)
    return record | {
        "covariance": _build_covariance_record(coefficients.covariance_factor),
        "estimability": estimability and _build_estimability_record(estimability),
        "df": _build_df_record(coefficients, spec.term_structure),
    }


def read_coefficients(record: Record) -> Coefficients:
    derived = {
        "covariance_factor": _read_covariance(record["covariance"]),
        "estimability": (saved := record["estimability"]) and _read_estimability(saved),
        "degrees_of_freedom": _read_df(record["df"]),
    }
    coefficients: Coefficients = decode_value(schema.COEFFICIENTS, record, **derived)
    return coefficients


def read_summary(record: Record, spec: ModelSpec) -> FitSummary:
    values = record["statistics"]
    statistics = FitStatistics(
        **{key: values[key] for key in schema.STATISTICS_KEYS},
        penalized_loglik=record["penalty"].get("loglik"),
        ridge_constants=record["penalty"].get("ridge_constants"),
    )
    return FitSummary(
        spec,
        read_coefficients(record["coefficients"]),
        values["converged"],
        values["iterations"],
        values["rank"],
        decode_value(schema.HISTORY, record["selection"]),
        0,  # The training rows were removed before saving.
        Lazy.from_value(statistics),
        Lazy.from_value(FitCriteria(**{key: values[key] for key in schema.CRITERIA_KEYS})),
        Lazy.from_value(values["null_deviance"]),
        Lazy.from_value(record["pseudo_r2"]),
        Lazy.from_value(decode_value(schema.NULL_TEST, record["null_test"])),
        settings=record["settings"],
    )


def _build_covariance_record(factor: CovarianceFactor) -> Record | str:
    if factor.unavailable_reason is not None:
        return factor.unavailable_reason
    return {"shared": factor.parts.shared, "independent_sds": factor.parts.independent_sds}


def _read_covariance(record: Record | str) -> CovarianceFactor:
    if isinstance(record, str):
        return CovarianceFactor.make_unavailable(record)
    return CovarianceFactor.from_parts(record["shared"], record["independent_sds"])


def _build_estimability_record(estimability: Estimability) -> Record:
    return {
        "null_basis": build_sparse_record(estimability.null_space.basis),
        "null_error_bounds": estimability.null_space.error_bounds,
        "separating_basis": build_sparse_record(estimability.separating_space.basis),
        "separating_error_bounds": estimability.separating_space.error_bounds,
        "constraint_normals": build_sparse_record(estimability.constraint_normals),
        "interior": estimability.interior,
    }


def _read_estimability(record: Record) -> Estimability:
    null_basis, separating_basis, normals = (
        read_rows((x["width"], x["offsets"], x["indices"], x["values"]))
        for x in (record["null_basis"], record["separating_basis"], record["constraint_normals"])
    )
    null_space = Subspace(null_basis, record["null_error_bounds"])
    separating_space = Subspace(separating_basis, record["separating_error_bounds"])
    return Estimability(null_space, separating_space, normals, record["interior"])


def build_sparse_record(matrix: SparseRows) -> Record:
    width, offsets, indices, values = write_rows(matrix)
    return {"width": int(width), "offsets": offsets, "indices": indices, "values": values}


def _build_df_record(coefficients: Coefficients, term_structure: TermStructure) -> Record | float:
    """Satterthwaite's values are tabulated for each coefficient, each term and all slopes."""
    source = coefficients.degrees_of_freedom
    if isinstance(source, degrees_of_freedom.ConstantDf):
        return float(source.df)
    assert isinstance(source, degrees_of_freedom.SatterthwaiteDf | degrees_of_freedom.TabulatedDf)
    joint = {}
    for columns in (term_structure.slopes, *(term.columns for term in term_structure.terms)):
        contrasts = coefficients.restrict_to_testable(coefficients.build_zero_contrasts(columns))
        _, indices = key = degrees_of_freedom.make_hypothesis_key(contrasts)
        if len(indices) > 1 and key not in joint:
            joint[key] = source.compute_joint(contrasts).denominator_df
    return {
        "coefficients": coefficients.df,
        "joint": [
            {"count": count, "columns": list(columns), "denominator_df": df}
            for (count, columns), df in joint.items()
        ],
        "model_factor": source.summary.model_factor,
        "leverage_factor": source.summary.leverage_factor,
    }


def _read_df(record: Record | float) -> degrees_of_freedom.DegreesOfFreedom:
    if not isinstance(record, dict):
        return degrees_of_freedom.ConstantDf(record)
    joint = {(x["count"], tuple(x["columns"])): x["denominator_df"] for x in record["joint"]}
    summary = degrees_of_freedom.LeverageSummary(record["model_factor"], record["leverage_factor"])
    return degrees_of_freedom.TabulatedDf(record["coefficients"], joint, summary)
