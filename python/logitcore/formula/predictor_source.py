"""NumPy source code for a linear combination of an encoder's columns."""

import keyword
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from logitcore._utils.array_types import Floats
from logitcore.data.values import MISSING_LEVEL, CategoricalColumn
from logitcore.formula.encoder import Encoder
from logitcore.formula.expression import Expression
from logitcore.formula.factors import CategoricalFactor, NumericFactor
from logitcore.formula.layout import ColumnSpec
from logitcore.formula.numpy_source import (
    SourceTranslator,
    format_literal,
    has_arithmetic,
    has_comparison,
    make_unprintable_error,
)
from logitcore.formula.piecewise_polynomials import Piece, PiecewiseBasis
from logitcore.formula.syntax import compile_program

type Product = tuple[str, ...]  # the sources of its operands

_MATCH_LEVELS_SOURCE = '''def match_levels(values, levels):
    """Ignore outer spaces and case. A blank is missing, and an unseen label raises KeyError."""
    known = {"": None} | {x.casefold(): x for x in levels} | {x: x for x in levels}
    def match_label(label):
        key = "" if pd.isna(label) else unicodedata.normalize("NFC", str(label).strip())
        return known[key if key in known else key.casefold()]
    labels = np.vectorize(match_label, otypes=[object])(values)
    return pd.Series(labels, values.index) if isinstance(values, pd.Series) else labels
'''


class PredictorSource:
    """Builds sums of columns, and collects the statements that must precede them.

    Coefficients are rounded to `digits` significant digits, and knots and centres never.
    """

    def __init__(self, encoder: Encoder, reserved: Iterable[str], digits: int | None) -> None:
        self._encoder, self._digits = encoder, digits
        self._used = {*reserved, "np", "pd", "bool", "float", "int", "str"}
        self._used |= {"isinstance", "match_levels", "object", "unicodedata"}
        # A column whose name is a free identifier keeps it.
        inputs = (*encoder.variables, *encoder.offset_variables, encoder.offset_name or "")
        free = [x for x in inputs if _make_identifier(x) == x and x not in self._used]
        self._identifiers = dict(zip(free, free, strict=True))
        self._used.update(free)
        self._expressions = [x.expression for x in encoder.factors.values() if x.expression]
        self._expressions += encoder.offset_terms
        self._renamings: list[str] = []
        self._definitions: list[str] = []
        self._bases: dict[str, tuple[str, PiecewiseBasis]] = {}
        self._function_names: dict[tuple[str, bytes], str] = {}
        self._columns: dict[str, str] = {}
        for name, factor in encoder.factors.items():
            if factor.expression is None:
                continue
            translator = SourceTranslator(factor.expression, self._get_identifier)
            if translator.is_basis:
                self._bases[name] = translator.translate_basis()
            elif isinstance(factor, NumericFactor) and factor.coding.full != (name,):
                raise make_unprintable_error(name)
            else:
                self._columns[name] = translator.translate()
        self.offsets = self._translate_offsets()

    def _get_identifier(self, variable: str) -> str:
        if variable not in self._identifiers:
            self._identifiers[variable] = identifier = self._make_identifier(variable)
            imputation = self._encoder.imputation
            if imputation is None or variable not in imputation.indicator_names.values():
                self._renamings.append(f"# {identifier} is the column {variable!r}")
        return self._identifiers[variable]

    def _translate_offsets(self) -> list[str]:
        encoder = self._encoder
        parts = [
            SourceTranslator(x, self._get_identifier).translate() for x in encoder.offset_terms
        ]
        if encoder.offset_name is not None:
            parts.append(self._get_identifier(encoder.offset_name))
        elif encoder.has_offset:
            parts.append(self._make_identifier("offset"))
            self._renamings.append(f"# {parts[-1]} is the argument offset=")
        return parts

    def list_statements(self) -> list[str]:
        """Return the statements that the sums so far depend on."""
        matches = list(self._generate_level_matches())
        return [
            *[_MATCH_LEVELS_SOURCE] * bool(matches),
            *self._renamings,
            *matches,
            *self._generate_casts(),
            *self._generate_imputations(),
            *self._generate_orders(),
            *self._definitions,
        ]

    def format_summands(self, coefficients: Floats) -> list[str]:
        """Return the signed summands of the columns times `coefficients`."""
        # The columns that differ only in the part of their first basis sum to one function.
        weights: dict[tuple[str, ColumnSpec], dict[int, float]] = defaultdict(dict)
        for j in np.flatnonzero(coefficients).tolist():
            spec = self._encoder.layout.column_specs[j]
            name, part = next((x for x in spec if x[0] in self._bases), ("", 0))
            weights[name, tuple(x for x in spec if x[0] != name)][part] = coefficients[j]
        totals: dict[Product, float] = defaultdict(float)
        for (name, others), by_part in weights.items():
            function = (self._define_function(name, by_part),) if name else ()
            products: list[tuple[Product, float]] = [(function, 1.0 if name else by_part[0])]
            for other in others:
                operands = self._expand_part(*other)
                products = [((*p, x), w * v) for p, w in products for x, v in operands]
            for product, weight in products:
                totals[product] += weight
        summands = [self._format_summand(weight, product) for product, weight in totals.items()]
        return summands + self._format_missing_guard()

    def _format_missing_guard(self) -> list[str]:
        """Return a summand that is NaN for a missing input or an unseen integer level."""
        names = [k for x in self._expressions for k in x.inputs if _hides_missing_value(x, k)]
        tests = {name: f"pd.isna({self._get_identifier(name)})" for name in names}
        for factor in self._encoder.categorical_factors.values():
            if factor.expression is None and MISSING_LEVEL not in factor.levels:
                x = self._get_identifier(name := factor.coding.variables[0])
                is_integral = all(isinstance(k, int | float) and k % 1 == 0 for k in factor.levels)
                unseen = f"~np.isin({x}, {format_literal(factor.levels)})"
                tests[name] = unseen if is_integral else f"pd.isna({x})"
        for name in imputation.fill_values if (imputation := self._encoder.imputation) else ():
            tests.pop(name, None)
        return [f"+ np.where({' | '.join(tests.values())}, np.nan, 0)"] if tests else []

    def _format_summand(self, weight: float, product: Product) -> str:
        sign = "-" if weight < 0 else "+"
        if np.isinf(weight):  # The product is an indicator, and 0 times infinity would be NaN.
            return f"{sign} np.where({' & '.join(product)}, np.inf, 0)"
        magnitude = abs(float(f"{weight:.{self._digits}g}" if self._digits else weight))
        is_implicit = magnitude == 1 and product and product[0] in self._function_names.values()
        return f"{sign} {' * '.join(product if is_implicit else (repr(magnitude), *product))}"

    def _expand_part(self, name: str, part: int) -> list[tuple[str, float]]:
        """Return a factor's column as a sum of operands, each with its multiplier."""
        if name in self._bases:
            return [(self._define_function(name, {part: 1.0}), 1.0)]
        factor = self._encoder.factors[name]
        source = self._columns.get(name) or self._get_identifier(factor.coding.variables[0])
        if not isinstance(factor, CategoricalFactor):
            return [(source, 1.0)]
        labels = CategoricalColumn(np.arange(len(factor.levels)), factor.levels)
        values = factor.make_column_getter(labels)(part)
        return [
            (_format_indicator(source, factor.levels[k]), float(values[k]))
            for k in np.flatnonzero(values).tolist()
        ]

    def _define_function(self, name: str, weights: Mapping[int, float]) -> str:
        """Define a combination of the parts of the basis `name`, and return its identifier."""
        factor, (argument, basis) = self._encoder.factors[name], self._bases[name]
        assert isinstance(factor, NumericFactor)
        vector = np.zeros(len(factor.coding.full))
        vector[[factor.sources[part] for part in weights]] = list(weights.values())
        if (key := (name, vector.tobytes())) in self._function_names:
            return self._function_names[key]
        identifier = self._make_identifier(f"f_{factor.coding.variables[0]}")
        self._function_names[key] = identifier
        knots = f", with the knots {format_literal(basis.knots)}" if basis.knots else ""
        self._definitions.append(f"# {name!r}{knots}")
        if basis.is_periodic:
            origin, wrapped = basis.knots[0], self._make_identifier("phase")
            remainder = f"{_format_shift(argument, origin)} % {basis.knots[-1] - origin!r}"
            self._definitions.append(f"{wrapped} = {origin!r} + {remainder}")
            argument = wrapped
        values = [self._format_polynomial(argument, piece, vector) for piece in basis.pieces]
        if not basis.knots:
            self._definitions.append(f"{identifier} = {values[0]}")
            return identifier
        self._definitions.append(f"{identifier} = (")
        for piece, value in zip(basis.pieces[:-1], values, strict=False):
            condition = f"{argument} {'<=' if piece.includes_limit else '<'} {piece.limit!r}"
            self._definitions.append(f"    np.where({condition}, {value},")
        self._definitions += [f"    {values[-1]}{')' * (len(values) - 1)}", ")"]
        return identifier

    def _format_polynomial(self, argument: str, piece: Piece, weights: Floats) -> str:
        if piece.coefficients is None:
            return "np.nan"
        base, coefficients = _format_shift(argument, piece.origin), piece.coefficients @ weights
        powers = [(), (base,), *((f"{base}**{k}",) for k in range(2, len(coefficients)))]
        summands = [
            self._format_summand(*x) for x in zip(coefficients, powers, strict=False) if x[0]
        ]
        return join_summands(summands, " ")

    def _generate_level_matches(self) -> Iterator[str]:
        """Labels in the data can differ from their levels, as `normalize_label` cleans them."""
        levels_by_variable = {k: v for x in self._expressions for k, v in x.inputs.items() if v}
        for factor in self._encoder.categorical_factors.values():
            if factor.expression is None:
                levels_by_variable[factor.coding.variables[0]] = factor.levels
        for name, levels in levels_by_variable.items():
            if (x := self._identifiers.get(name)) and all(isinstance(k, str) for k in levels):
                labels = format_literal([k for k in levels if k != MISSING_LEVEL])
                yield f"{x} = match_levels({x}, {labels})"

    def _generate_casts(self) -> Iterator[str]:
        """In NumPy, arithmetic on narrow integers overflows, and that on booleans is logical."""
        names = [
            name
            for x in filter(has_arithmetic, self._expressions)
            for name, levels in x.inputs.items()
            if levels is None and name not in x.orders
        ]
        for x in dict.fromkeys(map(self._get_identifier, names)):
            yield f"{x} = 1.0 * {x}"

    def _generate_imputations(self) -> Iterator[str]:
        if (imputation := self._encoder.imputation) is None:
            return
        # A method needs a Series, which np.where would not return.
        series = {
            k for x in self._expressions if compile_program(x.code).uses_methods for k in x.inputs
        }
        for name, value in imputation.fill_values.items():
            if (x := self._identifiers.get(name)) is None:
                continue
            if indicator := self._identifiers.get(imputation.indicator_names.get(name, "")):
                yield f"{indicator} = pd.isna({x})"
            fill = format_literal(value)
            if name in series:
                yield f"{x} = {x}.fillna({fill})"
            else:
                yield f"{x} = np.where(pd.isna({x}), {fill}, {x})"

    def _generate_orders(self) -> Iterator[str]:
        for name, order in {k: v for x in self._expressions for k, v in x.orders.items()}.items():
            x, dtype = (
                self._identifiers[name],
                f"pd.CategoricalDtype({format_literal(order)}, True)",
            )
            yield f"{x} = pd.Series({x}).astype({dtype})"

    def _make_identifier(self, name: str) -> str:
        identifier = stem = _make_identifier(name)
        count = 1
        while identifier in self._used:
            identifier = f"{stem}_{(count := count + 1)}"
        self._used.add(identifier)
        return identifier


def join_summands(summands: list[str], separator: str) -> str:
    text = separator.join(summands) or "+ 0.0"
    return text[2:] if text.startswith("+") else f"-{text[2:]}"


def _hides_missing_value(expression: Expression, name: str) -> bool:
    """Whether the NumPy code can be finite where a missing input `name` makes predict() NaN."""
    is_compared = expression.inputs[name] is not None or has_comparison(expression)
    return name not in expression.optional_inputs and (is_compared or expression.is_categorical)


def _make_identifier(name: str) -> str:
    name = unicodedata.normalize("NFKC", name)  # as Python's parser does
    if not name.isidentifier():
        name = re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_")
    return name if name.isidentifier() and not keyword.iskeyword(name) else f"x_{name}"


def _format_shift(argument: str, origin: float) -> str:
    return f"({argument} {'+' if origin < 0 else '-'} {abs(origin)!r})" if origin else argument


def _format_indicator(source: str, level: object) -> str:
    if isinstance(level, str) and level == MISSING_LEVEL:
        return f"pd.isna({source})"
    return f"({source} == {format_literal(level)})"
