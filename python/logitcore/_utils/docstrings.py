"""Substitution of shared text into docstrings."""

import re
import textwrap
from collections.abc import Callable

_PLACEHOLDER = re.compile(r"^( *)\$(\w+)$", re.MULTILINE)


def fill_docstring[Documented](**sections: str) -> Callable[[Documented], Documented]:
    """Return a decorator that replaces each docstring line `$name` with `sections[name]`."""

    def expand_placeholder(match: re.Match[str]) -> str:
        return textwrap.indent(textwrap.dedent(sections[match[2]]).strip(), match[1])

    def decorate(documented: Documented) -> Documented:
        documented.__doc__ = _PLACEHOLDER.sub(expand_placeholder, documented.__doc__ or "")
        return documented

    return decorate
