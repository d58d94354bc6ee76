"""The regression table of a manuscript."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from logitcore._utils.report import format_p
from logitcore.model import ModelSpec
from logitcore.results.reporting.axes import ComparedValues, Labels, label_unselected_term
from logitcore.results.reporting.cells import format_interval, list_logit_labels
from logitcore.results.reporting.counts import OutcomeCounts
from logitcore.results.reporting.estimators import (
    FitTableEstimator,
    Interval,
    TableEstimator,
    TermTest,
)
from logitcore.results.reporting.sections import Contrast, Section, build_sections
from logitcore.results.reporting.steps import compute_step

_NOTE_COLUMN = "Note"


@dataclass
class _Line:
    variable: str
    level: str = ""
    cells: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def estimate_rows(
    estimator: TableEstimator,
    sections: Sequence[Section],
    *,
    checks_estimability: bool = True,
) -> list[list[list[Interval]]]:
    """Return the intervals by section, row and logit. A reference row has none."""
    rows = [[expand_contrast(estimator.spec, x.contrast) for x in s.rows] for s in sections]
    contrasts = [contrast for section in rows for row in section for contrast in row]
    intervals = iter(
        estimator.estimate_contrasts(contrasts, checks_estimability=checks_estimability)
    )
    return [[[next(intervals) for _ in row] for row in section] for section in rows]


def expand_contrast(spec: ModelSpec, contrast: Contrast | None) -> list[Contrast]:
    """Convert a contrast of columns to one of parameters for each logit that has its own slopes."""
    if contrast is None:
        return []
    indices = spec.layout.index_table[list(contrast), : len(list_logit_labels(spec.family))]
    return [dict(zip(x, contrast.values(), strict=True)) for x in indices.T.tolist()]


def describe_section(section: Section, is_ratio: bool) -> str:
    """Return what distinguishes the section's estimates from plain odds ratios."""
    is_interaction = len(section.axes) > 1 and section.rows
    kind = ["ratio of odds ratios" if is_ratio else "interaction"] if is_interaction else []
    return " ".join([*kind, section.condition]).strip()


@dataclass(frozen=True, eq=False)
class TableBuilder:
    estimator: TableEstimator
    sections: Sequence[Section]
    counts: OutcomeCounts | None  # None without the training data
    has_crude_columns: bool
    labels: Labels
    values: ComparedValues
    steps: dict[str, float]
    unselected_terms: Sequence[str]
    _crude_estimators: dict[tuple[int, ...], FitTableEstimator | None] = field(
        default_factory=dict, init=False
    )

    def build_table(self) -> pd.DataFrame:
        lines = list(self._generate_lines())
        columns = [self.counts.heading] if self.counts else []
        if self.has_crude_columns:
            columns += [*self._list_headings(is_crude=True), "Crude p"]
        columns += filter(None, [*self._list_headings(is_crude=False), self.estimator.test_name])
        for line in lines:
            line.cells[_NOTE_COLUMN] = "; ".join(dict.fromkeys(filter(None, line.notes)))
        columns += [_NOTE_COLUMN] * any(line.cells[_NOTE_COLUMN] for line in lines)
        labels = [line.variable for line in lines], [line.level for line in lines]
        index = pd.MultiIndex.from_arrays(labels, names=["Variable", "Level"])
        cells = [[line.cells.get(name, "") for name in columns] for line in lines]
        table = pd.DataFrame(cells, index, columns, dtype=str)
        table.attrs["notes"] = list(self._generate_footnotes())
        return table

    @property
    def _is_ratio(self) -> bool:
        return self.estimator.spec.family.link == "logit"

    def _list_headings(self, *, is_crude: bool) -> list[str]:
        estimator, family = self.estimator, self.estimator.spec.family
        prefix = estimator.qualifier or "Adjusted " * self.has_crude_columns
        name = "OR" if self._is_ratio else f"{family.link} coefficient"
        heading = f"{'Crude ' if is_crude else prefix}{name}"
        if interval_name := "CI" if is_crude else estimator.interval_name:
            heading += f" ({100 * estimator.level:g}% {interval_name})"
        heading = heading[0].upper() + heading[1:]
        return [f"{heading}, {x}" if x else heading for x in list_logit_labels(family)]

    def _generate_lines(self) -> Iterator[_Line]:
        estimator, encoder = self.estimator, self.estimator.spec.encoder
        group = None
        for section, rows in zip(
            self.sections, estimate_rows(estimator, self.sections), strict=True
        ):
            crude = self._find_crude_section(section)
            # A main effect that varies with a spline has rows only in its crude model.
            shown = replace(section, rows=crude[1].rows) if crude and not rows else section
            lines = self._create_lines(shown)
            self._fill_estimates(lines, section, rows, is_crude=False)
            if crude is not None:
                (crude_rows,) = estimate_rows(crude[0], [crude[1]])
                self._fill_estimates(lines, section, crude_rows, is_crude=True)
            elif self.has_crude_columns and section.is_main_effect:
                lines[0].notes.append("no crude estimate")
            if (term := self._find_group(section)) is None:
                self._fill_test(lines[0], _test_section(estimator, section), is_crude=False)
                if crude is not None:
                    self._fill_test(lines[0], _test_section(*crude), is_crude=True)
            elif term != group:
                name = encoder.terms[term].name
                heading = _Line(str(self.labels.get(name, name)), notes=["joint test"])
                self._fill_test(heading, _test_term(estimator, term), is_crude=False)
                if crude is not None:
                    heading.notes.append("one crude model")
                    self._fill_test(heading, _test_term(crude[0], 0), is_crude=True)
                yield heading
            group = term
            yield from lines
        for name in self.unselected_terms:
            cells = dict.fromkeys(self._list_headings(is_crude=False), "not selected")
            yield _Line(label_unselected_term(name, self.labels), cells=cells)

    def _create_lines(self, section: Section) -> list[_Line]:
        """Return a line per row, after a heading line unless the only row is a slope."""
        step = compute_step(section, self.estimator.spec.encoder, self.steps)
        unit = [f"per {step:.10g}"] * (step != 1)
        lines = [
            _Line(section.label, ", ".join(filter(None, [x.label, *unit]))) for x in section.rows
        ]
        if self.counts:
            for line, text in zip(lines, self.counts.format_rows(section), strict=True):
                line.cells[self.counts.heading] = text
        if not section.rows or section.rows[0].label:
            lines.insert(0, _Line(section.label))
        if self.counts and not any(line.cells.get(self.counts.heading) for line in lines):
            lines[0].cells[self.counts.heading] = self.counts.format_section(section)
        if description := describe_section(section, self._is_ratio):
            is_ambiguous = self.has_crude_columns and section.is_main_effect and section.rows
            lines[0].notes.append(f"adjusted: {description}" if is_ambiguous else description)
        return lines

    def _fill_estimates(
        self, lines: list[_Line], section: Section, rows: list[list[Interval]], *, is_crude: bool
    ) -> None:
        headings = self._list_headings(is_crude=is_crude)
        step = compute_step(section, self.estimator.spec.encoder, self.steps)
        for line, intervals in zip(lines[len(lines) - len(rows) :], rows, strict=False):
            texts = [format_interval(x, step, self._is_ratio) for x in intervals]
            line.cells |= zip(headings, texts or ["Reference"] * len(headings), strict=True)
            line.notes += ["crude: " * is_crude + x.note for x in intervals if x.note]

    def _fill_test(self, line: _Line, test: TermTest, *, is_crude: bool) -> None:
        name = "Crude p" if is_crude else self.estimator.test_name
        if name is not None and not math.isnan(test.value):
            line.cells[name] = format_p(test.value, rounded=True)
            line.notes += ["crude: " * is_crude + test.note] * bool(test.note)

    def _find_group(self, section: Section) -> int | None:
        """Return the section's term if `terms=` made it from several others."""
        encoder = self.estimator.spec.encoder
        term = encoder.terms[section.terms[0]]
        if set(term.columns) <= set(section.columns) or term.name in encoder.factors:
            return None
        return None if encoder.factors.keys() >= set(term.name.split(":")) else section.terms[0]

    def _find_crude_section(self, section: Section) -> tuple[FitTableEstimator, Section] | None:
        """Return a main effect in the model of its terms alone, if those contain their parents."""
        if not (self.has_crude_columns and section.is_main_effect):
            return None
        assert isinstance(self.estimator, FitTableEstimator)
        terms, (axis,) = tuple(section.terms), section.axes
        if any(not set(self.estimator.spec.encoder.terms[k].parents) <= {*terms} for k in terms):
            return None
        if terms not in self._crude_estimators:
            self._crude_estimators.clear()  # The sections of a term are adjacent.
            self._crude_estimators[terms] = self.estimator.fit_crude_model(terms)
        if (estimator := self._crude_estimators[terms]) is None:
            return None
        encoder = estimator.spec.encoder
        values = {k: v for k, v in self.values.items() if k in encoder.variables}
        sections = build_sections(encoder, self.labels, values)
        crude = next(x for x in sections if x.is_main_effect and x.axes[0].name == axis.name)
        return None if crude.rows and crude.condition else (estimator, crude)

    def _generate_footnotes(self) -> Iterator[str]:
        spec = self.estimator.spec
        if spec.family.is_binomial:
            yield f"The event is {spec.outcome} = {spec.event}, in a model of {spec.nobs} rows."
        elif spec.family.is_ordinal:
            direction = "An odds ratio above 1" if self._is_ratio else "A positive coefficient"
            yield f"{direction} favours higher levels of {spec.outcome}."
        yield from self.estimator.generate_notes()
        if spec.random_terms or spec.family.is_conditional:
            groups = "random effects" if spec.random_terms else "matched sets"
            yield f"All estimates are conditional on the {groups}."


def _test_section(estimator: TableEstimator, section: Section) -> TermTest:
    """Test the section's rows, through their coefficients wherever that is equivalent."""
    spec = estimator.spec
    parameters = spec.layout.get_parameter_indices(section.tested_columns)
    contrasts = [x for row in section.rows for x in expand_contrast(spec, row.contrast)]
    if len(contrasts) >= len(parameters) or any(x.kind == "values" for x in section.axes):
        contrasts = []
    return estimator.test_terms(section.terms, parameters, contrasts)


def _test_term(estimator: TableEstimator, term: int) -> TermTest:
    return estimator.test_terms([term], list(estimator.spec.term_structure.terms[term].columns), [])
