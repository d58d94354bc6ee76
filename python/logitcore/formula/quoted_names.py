"""A formulaic parser that preserves the names in backticks."""

import re
from collections.abc import Iterable, MutableMapping
from typing import Any, override

from formulaic.parser import DefaultFormulaParser
from formulaic.parser.types import Token

from logitcore.formula.syntax import STRING_OR_QUOTED_NAME


class QuotedNameParser(DefaultFormulaParser):  # type: ignore[misc]
    """Replaces each quoted name by an alias while formulaic normalises the Python code.

    formulaic restores the backticks by replacing substrings, so sqrt(`t`) becomes sqr`t`(`t`).
    """

    @override
    def get_tokens_from_formula(
        self, formula: str, *, context: MutableMapping[str, Any]
    ) -> Iterable[Token]:
        prefix, names = "_quoted", []
        while prefix in formula:
            prefix += "_"

        def replace_name(match: re.Match[str]) -> str:
            if not match[1]:
                return match[0]
            names.append(match[1])
            return f"`{prefix}{len(names) - 1}_`"

        aliased_formula = STRING_OR_QUOTED_NAME.sub(replace_name, formula)
        tokens = list(super().get_tokens_from_formula(aliased_formula, context=context))
        for token in tokens:
            token.token = re.sub(rf"{prefix}(\d+)_", lambda x: names[int(x[1])], token.token)
        return tokens
