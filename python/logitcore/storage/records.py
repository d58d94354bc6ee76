"""Serialization of the `ModelSpec`, which every result has."""

from logitcore.data.values import normalize_label
from logitcore.errors import DataError
from logitcore.formula.encoder import Encoder
from logitcore.formula.expression import Expression
from logitcore.formula.factors import CategoricalFactor, Factor, NumericFactor
from logitcore.formula.layout import Layout
from logitcore.formula.random_terms import RandomTermEncoder
from logitcore.model import ModelSpec, restore_family
from logitcore.storage import schema
from logitcore.storage.allowlist import check_transform
from logitcore.storage.archive import Record
from logitcore.storage.expression_cost import MAX_CODE_LENGTH, check_cost
from logitcore.storage.schema_types import decode_value, encode_value


def build_model_record(spec: ModelSpec) -> Record:
    family = spec.family
    return {
        "family": family.name,
        "link": str(family.link),
        "parallel": family.parallel,
        "levels": list(family.levels),
        "outcome": spec.outcome,
        "event": spec.event,
        "nobs": spec.nobs,
        **_build_encoder_record(spec.encoder),
        "random_terms": list(map(_build_random_term_record, spec.random_terms)),
    }


def read_model_spec(record: Record, threads: int) -> ModelSpec:
    levels = tuple(record["levels"])
    family = restore_family(record["family"], record["link"], record["parallel"], levels)
    description = record["outcome"], record["event"], record["nobs"]
    random_terms = tuple(map(_read_random_term, record["random_terms"]))
    return ModelSpec(_read_encoder(record), family, *description, threads, random_terms)


def _build_encoder_record(encoder: Encoder) -> Record:
    return {
        "columns": [
            {"name": name, "parts": list(map(list, column_spec))}
            for name, column_spec in zip(encoder.names, encoder.layout.column_specs, strict=True)
        ],
        "terms": encode_value(schema.TERMS, encoder.terms),
        "factors": list(map(_build_factor_record, encoder.factors.values())),
        "array_names": encoder.array_names,
        "has_offset": encoder.has_offset,
        "offset_name": encoder.offset_name,
        "imputation": encode_value(schema.IMPUTATION, encoder.imputation),
        "offset_terms": [
            {"name": term.name, "expression": _build_expression_record(term)}
            for term in encoder.offset_terms
        ],
    }


def _read_encoder(record: Record) -> Encoder:
    names = tuple(column["name"] for column in record["columns"])
    column_specs = tuple(tuple(map(tuple, column["parts"])) for column in record["columns"])
    layout = Layout(names, column_specs, decode_value(schema.TERMS, record["terms"]))
    factors = {factor["name"]: _read_factor(factor) for factor in record["factors"]}
    has_offset, offset_name = record["has_offset"], record["offset_name"]
    imputation = decode_value(schema.IMPUTATION, record["imputation"])
    offset_terms = tuple(
        _read_expression(x["expression"], x["name"]) for x in record["offset_terms"]
    )
    return Encoder(
        layout, factors, record["array_names"], has_offset, offset_name, imputation, offset_terms
    )


def _build_random_term_record(term: RandomTermEncoder) -> Record:
    return {
        "grouping": encode_value(schema.GROUPING, term.grouping),
        "encoder": _build_encoder_record(term.encoder),
        "columns": list(term.columns),
    }


def _read_random_term(record: Record) -> RandomTermEncoder:
    grouping = decode_value(schema.GROUPING, record["grouping"])
    return RandomTermEncoder(grouping, _read_encoder(record["encoder"]), tuple(record["columns"]))


def _build_factor_record(factor: Factor) -> Record:
    record: Record = encode_value(schema.FACTOR_CODING, factor.coding)
    record["expression"] = factor.expression and _build_expression_record(factor.expression)
    if isinstance(factor, NumericFactor):
        return record | {"sources": list(factor.sources)}
    contrasts = {"contrasts": factor.contrasts, "reference": factor.reference}
    return (
        record
        | {"levels": list(factor.levels), "level_fractions": factor.level_fractions}
        | contrasts
    )


def _read_factor(record: Record) -> Factor:
    coding = decode_value(schema.FACTOR_CODING, record)
    expression = record["expression"] and _read_expression(record["expression"], coding.name)
    if "sources" in record:
        return NumericFactor(coding, expression, tuple(record["sources"]))
    levels, fractions = tuple(record["levels"]), record["level_fractions"]
    contrasts, reference = record["contrasts"], record["reference"]
    return CategoricalFactor(coding, expression, levels, contrasts, reference, fractions)


def _build_expression_record(expression: Expression) -> Record:
    _check_expression(expression)
    record: Record = encode_value(schema.EXPRESSION, expression)
    return record


def _read_expression(record: Record, name: str) -> Expression:
    expression: Expression = decode_value(schema.EXPRESSION, record, name=name)
    expression.inputs = {
        variable: levels and tuple(map(normalize_label, levels))
        for variable, levels in expression.inputs.items()
    }
    _check_expression(expression)
    return expression


def _check_expression(expression: Expression) -> None:
    if len(expression.code) > MAX_CODE_LENGTH:
        raise DataError(f"a saved formula's factor may have at most {MAX_CODE_LENGTH:,} characters")
    check_transform(expression.code, expression.inputs)
    check_cost(expression)
