"""Import of optional dependencies."""

import importlib
from types import ModuleType


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        message = f'{module} is required; install it with: pip install "logitcore[{extra}]"'
        raise ModuleNotFoundError(message, name=module) from error
