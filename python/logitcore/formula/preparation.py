"""Construction of a Dataset from the arguments of a model function."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from operator import methodcaller

import numpy as np

from logitcore._utils.array_types import Indices
from logitcore._utils.validation import check_choice
from logitcore.data.outcome import Outcome
from logitcore.data.polytomous_outcome import PolytomousCoding
from logitcore.data.row_arguments import RowArguments
from logitcore.data.rows import check_defined
from logitcore.data.sampling_units import read_sampling_units
from logitcore.data.sparse import SparseVariables
from logitcore.data.survey_design import (
    DOMAIN_ARGUMENT,
    WEIGHTS_ARGUMENT,
    SurveyDesign,
    check_survey_argument,
    list_design_columns,
)
from logitcore.data.table import Table, read_table
from logitcore.data.values import Values, take
from logitcore.data.weights import WeightArgument
from logitcore.errors import DataError
from logitcore.formula.block_operations import DenseColumns
from logitcore.formula.dataset import Dataset
from logitcore.formula.design_spec import DesignSpec, FactorSpec, read_term_groups, specify_columns
from logitcore.formula.effects import find_indicator_sets
from logitcore.formula.encoder_fitting import EncoderSettings, fit_encoder
from logitcore.formula.expression import TrainingRows, fit_expression
from logitcore.formula.factors import require_single_column
from logitcore.formula.imputation import MISSING_CHOICES, find_imputed_variables
from logitcore.formula.offsets import fit_offsets, sum_offsets
from logitcore.formula.random_terms import RandomTermSpec, fit_random_term
from logitcore.formula.row_selection import select_model_rows
from logitcore.formula.whole_table import WholeTable
lazy from logitcore.formula.parser import specify_model


def prepare_dataset(
    X: object,
    y: object,
    *,
    weights: object = None,
    frequency_weights: object = None,
    sampling_weights: object = None,
    survey: SurveyDesign | None = None,
    trials: object = None,
    offset: object = None,
    event: Hashable = None,
    intercept: bool = True,
    categorical: Iterable[str | int] | None = None,
    terms: Mapping[str, Collection[str | int]] | None = None,
    missing: str = "drop",
    cluster: object = None,
    strata: object = None,
    folds: object = None,
    keeps_factor_values: bool = False,
    coding: PolytomousCoding | None = None,
    check_width: Callable[[int, int], None] = lambda *_: None,
    whole_table: WholeTable | None = None,
) -> Dataset:
    """Validate and encode `(X, y)` or `(formula, data)`. See docs/data.md for the rules.

    `check_width` receives the column and level counts before any column is built, and may raise.
    With `whole_table`, the rows are a part of a table, whose statistics the encoder uses.
    """
    if not isinstance(intercept, bool | np.bool_):
        raise ValueError(f"intercept must be True or False, not {intercept!r}")
    check_choice("missing", missing, MISSING_CHOICES)
    weighting = WeightArgument.from_keywords(weights, frequency_weights, sampling_weights)
    weighting, keywords, reserved = _resolve_sampling_keywords(weighting, survey, cluster, strata)
    keywords |= {"trials": trials, "offset": offset, "folds": folds}
    keywords |= {} if isinstance(X, str) else {"y": y}
    reserved += [value for value in keywords.values() if isinstance(value, str)]
    table = read_table(y, "data") if isinstance(X, str) else read_table(X, "X")
    if not len(table.index):
        raise DataError(f"{table.argument} has no rows")
    design, random_specs, array_names = specify_design(X, table, reserved, categorical)
    arguments = RowArguments(table, keywords)

    specs = (*design.specs, *[spec for term in random_specs for spec in term.specs])
    imputed = find_imputed_variables(design) if missing == "indicator" else frozenset()
    imputed -= {name for term in random_specs for name in term.group_variables}
    variables, sparse = _read_variables(design, specs, table)
    sparse_entries = None if sparse is None else sparse.find_nonfinite_entries(imputed)
    select_rows = partial(arguments.select_rows, sparse_entries=sparse_entries)
    unchecked = {} if table.is_finite else variables
    selection = select_model_rows(specs, unchecked, table.index, select_rows, imputed)
    rows = selection.rows
    index = table.index if rows is None else table.index.take(rows)
    row_trials = arguments.copy_numbers("trials", rows)
    row_weights, units = arguments.copy_numbers(weighting.keyword, rows), None
    if survey is not None:
        units = read_sampling_units(survey, table, arguments.copy_numbers(weighting.keyword), rows)
        row_weights = np.ones(len(index)) if row_weights is None else row_weights
    frequencies = row_trials
    if row_weights is not None:
        row_weights = weighting.check_values(row_weights, index)
        frequencies = row_weights if row_trials is None else row_weights * row_trials
    training = TrainingRows(rows, table.index, frequencies, whole_table)

    outcome_name, outcome = _code_outcome(design, arguments, variables, training, event, coding)

    # The sets' own intercepts span the constant, so a conditional model codes factors as with one.
    if has_intercept := strata is not None or (bool(intercept) and design.has_intercept):
        ones = {} if sparse is None else table.read_variables(sparse.find_columns_of_ones(rows), ())
        design = design.drop_intercept_column(ones | variables, rows, table)
        if sparse is not None and ones:
            sparse = sparse.select(design.numeric_names)
    groups = () if terms is None else read_term_groups(terms, table)
    offset_name = offset if isinstance(offset, str) else None
    settings = EncoderSettings(has_intercept, groups, array_names, offset is not None, offset_name)
    fitted = fit_encoder(design, settings, variables, sparse, training, imputed)
    offset_terms, offset_columns = fit_offsets(design.offsets, variables, training)
    encoder = replace(fitted.encoder, offset_terms=offset_terms) if offset_terms else fitted.encoder
    check_width(len(encoder.names), len(outcome.labels))
    blocks = encoder.block_plan.build_blocks(fitted.values, len(table.index), fitted.sparse)
    check_defined(encoder.block_plan.select_computed(blocks, encoder.names), rows, table.index)

    dataset = Dataset(
        encoder=encoder,
        blocks=blocks,
        rows=rows,
        response_values=outcome.values,
        trials=None if row_trials is None else np.rint(row_trials),
        weights=row_weights,
        has_sampling_weights=weighting.is_sampling,
        offset=sum_offsets([*offset_columns, arguments.copy_numbers("offset", rows)]),
        cluster=arguments.code_clusters(rows),
        strata=(strata_codes := arguments.code_groups("strata", rows)),
        stratum_labels=arguments.copy_group_labels("strata", rows, strata_codes),
        random_terms=tuple(
            term
            for spec in random_specs
            for term in fit_random_term(spec, variables, training, imputed)
        ),
        index=index,
        input_index=table.index,
        outcome=outcome_name,
        event=outcome.event,
        outcome_labels=outcome.labels,
        dropped_count=selection.dropped_count,
        variables=_copy_inputs(encoder.find_computed_variables(), fitted.variables, rows)
        | _copy_inputs(encoder.offset_variables, variables, rows),
        indicator_sets=find_indicator_sets(encoder, DenseColumns(blocks), rows) if terms else (),
        folds=arguments.code_groups("folds", rows),
        factor_values=fitted.values if keeps_factor_values else None,
        has_proportion_outcome=outcome.is_proportion,
        survey=units,
    )
    selection.warn_if_rows_dropped(len(table.index))
    return dataset


def specify_design(
    X: object, table: Table, reserved: Collection[str], categorical: Iterable[str | int] | None
) -> tuple[DesignSpec, list[RandomTermSpec], tuple[str, ...] | None]:
    """Return the fixed and the random terms and, unless `X` is a formula, the predictors' names."""
    random_specs: list[RandomTermSpec] = []
    if not isinstance(X, str):
        array_names = table.get_default_predictors(reserved)
        design = specify_columns(array_names)
    elif table.is_array:
        raise DataError("data must be a frame, not an array: a formula selects columns by name")
    else:
        array_names, (design, random_specs) = None, specify_model(X, table, reserved)
    if categorical is not None:
        declare = methodcaller("declare_categorical", categorical, table)
        design = declare(design)
        random_specs = [x._replace(covariates=declare(x.covariates)) for x in random_specs]
    return design, random_specs, array_names


def _resolve_sampling_keywords(
    weighting: WeightArgument, survey: SurveyDesign | None, cluster: object, strata: object
) -> tuple[WeightArgument, dict[str, object], list[str]]:
    """Return the weights, the per-row keywords, and the columns that `survey` reserves."""
    keywords = {weighting.keyword: weighting.value, "cluster": cluster, "strata": strata}
    if survey is None:
        return weighting, keywords, []
    check_survey_argument(survey, keywords)
    keywords = {WEIGHTS_ARGUMENT: survey.weights, DOMAIN_ARGUMENT: survey.domain}
    return WeightArgument(WEIGHTS_ARGUMENT, survey.weights), keywords, list_design_columns(survey)


def _code_outcome(
    design: DesignSpec,
    arguments: RowArguments,
    variables: Mapping[str, Values],
    training: TrainingRows,
    event: Hashable,
    coding: PolytomousCoding | None,
) -> tuple[str, Outcome]:
    """Return the name and the coded values of the formula's left side, or of `y`."""
    if design.outcome is None:
        name, values = arguments.named_values["y"]
    else:
        spec = design.outcome._replace(is_categorical=False)
        name = spec.value_name
        values = require_single_column(fit_expression(spec, variables, training)[1], name)
    if coding is None:
        return name, arguments.code_binomial_outcome(values, name, event, training.rows)
    return name, coding.encode(take(values, training.rows), name)


def _read_variables(
    design: DesignSpec, specs: Sequence[FactorSpec], table: Table
) -> tuple[dict[str, Values], SparseVariables | None]:
    """Read the inputs. Those of a sparse table stay sparse unless they are categorical."""
    categorical = dict.fromkeys([spec.name for spec in specs if spec.is_categorical])
    if table.sparse is None:
        names = dict.fromkeys([name for spec in specs for name in spec.variables])
        return table.read_variables(names, categorical), None
    return table.read_variables(categorical, categorical), table.sparse.select(design.numeric_names)


def _copy_inputs(
    names: Iterable[str], variables: Mapping[str, Values], rows: Indices | None
) -> dict[str, Values]:
    """Copy the inputs that effects need, because the user's table may change."""
    return {k: deepcopy(variables[k]) if rows is None else variables[k][rows] for k in names}
