"""Cross-field consistency checks for a saved record that has passed schema validation."""

from collections.abc import Iterator
from copy import deepcopy

import numpy as np

from logitcore.data.values import CategoricalColumn, Values
from logitcore.formula.encoder import Encoder
from logitcore.formula.expression import Basis, Expression
from logitcore.formula.factors import CategoricalFactor, Factor
from logitcore.formula.layout import build_column_names
from logitcore.formula.random_terms import RandomTermEncoder
from logitcore.model import ModelSpec
from logitcore.storage.archive import Record

# Each check is a description of some fields, and whether they agree. It may assume earlier checks.
type Checks = Iterator[tuple[str, object]]


def check_consistency(record: Record, spec: ModelSpec) -> None:
    run_checks(_generate_checks(record, spec))


def run_checks(checks: Checks) -> None:
    for subject, is_consistent in checks:
        if not is_consistent:
            raise ValueError(f"its {subject} do not agree")


def generate_result_checks(record: Record, spec: ModelSpec) -> Checks:
    yield from _generate_model_checks(record["model"], spec)
    for term, term_record in zip(spec.random_terms, record["model"]["random_terms"], strict=True):
        yield from _generate_random_term_checks(term_record, term)
    has_offset = bool(spec.encoder.describe_offset())
    yield "offset and report", has_offset == ("Offset" in record["report"]["facts"])
    yield "kind and random terms", record["kind"].startswith("mixed ") == bool(spec.random_terms)


def _generate_checks(record: Record, spec: ModelSpec) -> Checks:
    yield from generate_result_checks(record, spec)
    if record["kind"] in ("fit", "mixed fit"):
        yield from _generate_random_effect_checks(record, spec)
        yield from generate_fit_checks(record, len(spec.names))
    elif "imputations" in record:
        yield "imputations", len(record["imputations"]) > 1
        for coefficients in record["imputations"]:
            yield from _generate_coefficient_checks(coefficients, len(spec.names))
            yield "imputations and estimates", np.isfinite(coefficients["values"]).all()
        if spec.random_terms:
            yield (
                "imputations and random effects",
                len(record["imputation_terms"]) == len(record["imputations"]),
            )
            for terms, x in zip(record["imputation_terms"], record["imputations"], strict=True):
                yield from _generate_term_estimate_checks(terms, x, spec)
    else:
        yield from _generate_posterior_checks(record, len(spec.names), len(spec.encoder.terms))
        yield from _generate_term_draws_checks(record, spec)


def _is_distinct(items: tuple[object, ...]) -> bool:
    return len(set(items)) == len(items)


def _generate_model_checks(record: Record, spec: ModelSpec) -> Checks:
    family = spec.family
    yield "family and slopes", record["parallel"] == family.parallel
    has_levels = len(family.levels) == 2 or (len(family.levels) > 2 and not family.is_binomial)
    yield "family and levels", has_levels and _is_distinct(family.levels)
    yield from _generate_encoder_checks(record, spec.encoder)


def _generate_random_term_checks(record: Record, term: RandomTermEncoder) -> Checks:
    yield from _generate_encoder_checks(record["encoder"], term.encoder)
    columns, grouping = term.columns, term.grouping
    yield "random term and columns", columns and max(columns) < len(term.encoder.names)
    counts, combinations = list(map(len, grouping.variable_levels)), grouping.combinations
    yield (
        "groups and variables",
        len(grouping.variables) == len(counts) == combinations.shape[1] > 0,
    )
    yield "groups and levels", ((combinations >= 0) & (combinations < counts)).all()
    yield "groups and levels", all(map(_is_distinct, grouping.variable_levels))
    yield "groups and levels", len(np.unique(combinations, axis=0)) == len(combinations)
    yield "groups and levels", len(counts) > 1 or combinations[:, 0].tolist() == [*range(counts[0])]


def _generate_random_effect_checks(record: Record, spec: ModelSpec) -> Checks:
    if not spec.random_terms:
        return
    values, sd_count = record["random_effects"], sum(len(x.names) for x in spec.random_terms)
    yield "random effects and terms", values["sd_limits"].shape == (sd_count, 2)
    yield from _generate_term_estimate_checks(values["terms"], record["coefficients"], spec)


def _generate_term_estimate_checks(
    estimates: list[Record], coefficients: Record, spec: ModelSpec
) -> Checks:
    subject, axis_count = "random effects and terms", coefficients["covariance"]["shared"].shape[1]
    yield subject, len(estimates) == len(spec.random_terms)
    for term, estimate in zip(spec.random_terms, estimates, strict=True):
        size, level_count = len(term.names), term.grouping.level_count
        yield (
            subject,
            estimate["modes"].shape == estimate["mode_errors"].shape == (level_count, size),
        )
        yield subject, estimate["factor"].shape == (size, size)
        yield subject, estimate["factor_errors"].shape == (size, size, axis_count)


def _generate_term_draws_checks(record: Record, spec: ModelSpec) -> Checks:
    terms, subject = record.get("terms", ()), "random effects and terms"
    draw_count = record["draws"].shape[0] * record["draws"].shape[1]
    yield subject, len(terms) == len(spec.random_terms)
    for term, draws in zip(spec.random_terms, terms, strict=True):
        size, level_count, effects = len(term.names), term.grouping.level_count, draws["effects"]
        yield subject, draws["factors"].shape == (draw_count, size, size)
        yield subject, draws["factors"].any(axis=2).all()
        yield subject, draws["means"].shape == (level_count, size)
        yield subject, effects is None or effects.shape == (draw_count, size, level_count)


def _generate_encoder_checks(record: Record, encoder: Encoder) -> Checks:
    codings = [factor.coding for factor in encoder.factors.values()]
    names = tuple(build_column_names(encoder.layout.column_specs, codings))
    yield "columns and factors", names == encoder.names and _is_distinct(names)
    yield "factors and their names", len(codings) == len(record["factors"])

    term_columns = sorted(j for term in encoder.terms for j in term.columns)
    yield "terms and columns", term_columns == [*range(encoder.has_intercept, len(names))]
    parents = [k for term in encoder.terms for k in term.parents]
    yield "terms and parents", max(parents, default=-1) < len(encoder.terms)
    if (array_names := encoder.array_names) is not None:
        has_variables = set(encoder.variables) <= set(array_names)
        yield "array columns and variables", has_variables and _is_distinct(array_names)
    yield "offset and its name", encoder.has_offset or encoder.offset_name is None
    if imputation := encoder.imputation:
        has_fill_values = imputation.fill_values.keys() >= set(imputation.indicated_variables)
        yield "missing indicators and fill values", has_fill_values
    for factor in encoder.factors.values():
        yield from _generate_factor_checks(factor)
    for term in encoder.offset_terms:
        yield "offset and its variables", term.inputs and encoder.array_names is None
        yield from _generate_expression_checks(term, 1)


def _generate_expression_checks(expression: Expression, column_count: int) -> Checks:
    subject = f"code and state of {expression.name!r}"
    yield subject, all(map(_has_ordered_knots, expression.states.values()))
    # An evaluation on zero rows counts the columns, and adds any key that the state lacks.
    value = (copy := deepcopy(expression)).evaluate(_make_empty_inputs(expression))
    yield subject, _list_state_keys(copy) == _list_state_keys(expression)
    yield subject, column_count == (len(value.columns) if isinstance(value, Basis) else 1)


def _generate_factor_checks(factor: Factor) -> Checks:
    coding, expression = factor.coding, factor.expression
    subject = f"parts of the factor {coding.name!r}"
    column_count = 1 if isinstance(factor, CategoricalFactor) else len(coding.full)
    if expression is None:
        yield subject, len(coding.variables) == column_count == 1
    else:
        yield subject, set(expression.inputs) == set(coding.variables)
        yield from _generate_expression_checks(expression, column_count)
    if not isinstance(factor, CategoricalFactor):
        yield subject, expression or coding.variables == coding.full == (coding.name,)
        yield subject, factor.sources[: len(coding.full)] == tuple(range(column_count))
        yield subject, tuple(coding.full[source] for source in factor.sources) == coding.part_names
        return
    level_count, reduced_count = len(factor.levels), len(coding.reduced or ())
    yield subject, level_count == len(coding.full) and _is_distinct(factor.levels)
    for level, name in zip(factor.levels, coding.full, strict=True):
        yield subject, not isinstance(level, str | int) or name == f"{coding.name}[{level}]"
    yield subject, (factor.reference or 0) < level_count
    if (fractions := factor.level_fractions) is not None:
        yield subject, len(fractions) == level_count and abs(fractions.sum() - 1) < 1e-9
    if factor.contrasts is None:
        yield subject, reduced_count == level_count - 1 and factor.reference is not None
    else:
        yield subject, factor.contrasts.shape == (reduced_count, level_count)


def _has_ordered_knots(state: Record) -> bool:
    if "knots" not in state:
        return True
    knots = np.asarray(state["knots"], dtype=float)
    ends = [state.get("lower_bound", knots[0]), state.get("upper_bound", knots[-1])]
    # bs, whose state has the bounds, keeps its inner knots in the user's order.
    is_ordered = "lower_bound" in state or bool((np.diff(knots) >= 0).all())
    return is_ordered and ends == [knots[0], knots[-1]]


def _make_empty_inputs(expression: Expression) -> dict[str, Values]:
    return {
        name: np.empty(0) if levels is None else CategoricalColumn(np.empty(0, np.intp), levels)
        for name, levels in expression.inputs.items()
    }


def _list_state_keys(expression: Expression) -> list[tuple[int, str]]:
    return sorted((call, key) for call, state in expression.states.items() for key in state)


def is_csr_matrix(record: Record) -> bool:
    """Whether the arrays are those of a matrix in which each row's indices ascend."""
    offsets, indices = record["offsets"], record["indices"]
    counts = np.diff(offsets)
    if offsets[:1].tolist() != [0] or (counts < 0).any():
        return False
    if not offsets[-1] == len(indices) == len(record["values"]):
        return False
    starts_row = np.diff(np.arange(len(counts)).repeat(counts)) > 0
    is_in_range = ((indices >= 0) & (indices < record["width"])).all()
    return bool(is_in_range and (starts_row | (np.diff(indices) > 0)).all())


def generate_fit_checks(record: Record, parameter_count: int) -> Checks:
    coefficients = record["coefficients"]
    yield from _generate_coefficient_checks(coefficients, parameter_count)
    yield "covariance and null test", coefficients["is_robust"] == (record["null_test"] is None)
    if selection := record["selection"]:
        yield "selection steps", len(set(map(len, selection["steps"].values()))) == 1


def _generate_coefficient_checks(coefficients: Record, parameter_count: int) -> Checks:
    keys = "values", "finite", "single_unit_factor", "aliased", "separated"
    arrays = [coefficients[key] for key in keys]
    if isinstance(covariance := coefficients["covariance"], dict):
        arrays += [part for part in covariance.values() if part is not None]
    if recession := coefficients["escape"]:
        arrays += [recession["direction"], recession["gains"]]
    if estimability := coefficients["estimability"]:
        null, separating, normals = (
            estimability[key] for key in ("null_basis", "separating_basis", "constraint_normals")
        )
        yield "sparse matrices' arrays", all(map(is_csr_matrix, (null, separating, normals)))
        arrays += [null["offsets"][1:], separating["offsets"][1:]]
        arrays += [estimability["null_error_bounds"], estimability["separating_error_bounds"]]
        widths = {separating["width"], normals["width"], len(estimability["interior"])}
        yield "separating directions", len(widths) == 1
        yield "directions and columns", null["width"] + separating["width"] <= parameter_count
    if isinstance(df := coefficients["df"], dict):
        arrays += [df["coefficients"], df["model_factor"], df["leverage_factor"]]
    yield "coefficients and columns", set(map(len, arrays)) == {parameter_count}

    values, separated = coefficients["values"], coefficients["separated"]
    is_finite = ~(coefficients["aliased"] | separated)
    yield "coefficients and masks", np.array_equal(np.isfinite(values), is_finite)
    yield "coefficients", np.array_equal(values[is_finite], coefficients["finite"][is_finite])
    yield "separated columns and direction", recession or not separated.any()


def _generate_posterior_checks(record: Record, parameter_count: int, term_count: int) -> Checks:
    draws, run, options = record["draws"], record["run"], record["run"]["plan"]
    shape = options["chains"], (options["iters"] - options["burn"]) // options["thin"]
    yield "draws and run", draws.size and draws.shape == (*shape, parameter_count)
    lengths = {len(record[key]) for key in ("mode", "mean", "sd") if key in record}
    yield "estimates and columns", lengths <= {parameter_count}
    if "indicators" in record:
        yield "indicators and terms", record["indicators"].shape == (*shape, term_count)
    if (indices := run["divergent_draws"]) is not None:
        is_in_range = ((indices >= 0) & (indices < shape[0] * shape[1])).all()
        yield "divergences and draws", is_in_range and len(indices) == run["divergences"]
