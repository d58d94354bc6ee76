"""A report structure that is rendered as text or as HTML."""

import math
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape

import pandas as pd

_TEXT_WIDTH = 88
_MIN_P = 1e-300  # Smaller tail probabilities underflow, or lose their digits.


def format_number(value: float) -> str:
    """Format with four significant digits, or with all integer digits from 1e3 up to 1e7."""
    if math.isnan(value):
        return "NaN"
    return f"{value:.0f}" if 999.95 <= abs(value) < 1e7 else f"{value:#.4g}"


def format_count(count: float) -> str:
    """Format a weighted count with at most one decimal, or at least four significant digits."""
    return f"{round(count, 1):.10g}" if count >= 100 else f"{count:.4g}"


def format_p(p: float, *, rounded: bool = False) -> str:
    """Format a p-value so that it never reads as 0. `rounded` gives a manuscript's 3 decimals."""
    if rounded:
        return "<0.001" if p < 0.001 else ">0.999" if p > 0.999 else f"{p:.3f}"
    return f"<{_MIN_P}" if p < _MIN_P else format_number(p)


def format_p_clause(p: float) -> str:
    """Return "p = 0.01234", "p = 1.234e-04", or "p < 1e-300" after underflow."""
    if p < _MIN_P:
        return f"p < {_MIN_P}"
    return f"p = {p:.3e}" if p < 0.001 else f"p = {format_number(p)}"


def format_list[Item](
    items: Sequence[Item], max_count: int = 12, format_item: Callable[[Item], str] = str
) -> str:
    """Join the first `max_count` items for a message, and count the others."""
    suffix = f" and {len(items) - max_count} more" if len(items) > max_count else ""
    return ", ".join(map(format_item, items[:max_count])) + suffix


def format_values(values: Sequence[object], max_count: int = 6) -> str:
    """Format data values for a message, with quotes around text."""
    return format_list(values, max_count, repr)


@dataclass(frozen=True)
class Report:
    """A title, header fields, tables by caption (which may be empty), then notes."""

    title: str
    header_fields: Mapping[str, str] = field(default_factory=dict)
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    notes: Sequence[str] = ()

    def to_text(self) -> str:
        indent = max(map(len, self.header_fields), default=0) + 2
        header_fields = (
            _format_hanging_indent(label.ljust(indent), value)
            for label, value in self.header_fields.items()
        )
        tables = (
            f"{caption}\n{table.to_string(float_format=format_number)}".lstrip("\n")
            for caption, table in self._format_p_columns()
        )
        notes = (_format_hanging_indent("* ", note) for note in self.notes)
        heading = "\n".join([self.title, "=" * len(self.title), *header_fields])
        return "\n\n".join(filter(None, [heading, *tables, "\n".join(notes)]))

    def to_html(self) -> str:
        left_align = 'style="text-align:left"'
        header_fields = "".join(
            f"<tr><th {left_align}>{escape(label)}</th><td {left_align}>{escape(value)}</td></tr>"
            for label, value in self.header_fields.items()
        )
        tables = "".join(
            f"<p>{escape(caption)}</p>{table.to_html(float_format=format_number, border=0)}"
            for caption, table in self._format_p_columns()
        )
        notes = "".join(f"<li>{escape(note)}</li>" for note in self.notes)
        # The classes stop a notebook from reading dollar signs in names as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><h4>{escape(self.title)}</h4>'
            f"<table>{header_fields}</table>{tables}<ul>{notes}</ul></div>"
        )

    def _format_p_columns(self) -> Iterator[tuple[str, pd.DataFrame]]:
        """Yield each caption and table. A float column named "p" holds p-values."""
        for caption, table in self.tables.items():
            has_p = any(name == "p" and dtype.kind == "f" for name, dtype in table.dtypes.items())
            yield caption, table.assign(p=table["p"].map(format_p)) if has_p else table


class Reportable(ABC):
    """A result whose text and HTML representations are rendered from a `Report`."""

    @abstractmethod
    def _report(self) -> Report: ...

    def __repr__(self) -> str:
        return self._report().to_text()

    def _repr_html_(self) -> str:
        return self._report().to_html()


def _format_hanging_indent(prefix: str, body: str) -> str:
    return textwrap.fill(
        body,
        _TEXT_WIDTH,
        initial_indent=prefix,
        subsequent_indent=" " * len(prefix),
        break_long_words=False,
        break_on_hyphens=False,
    )
