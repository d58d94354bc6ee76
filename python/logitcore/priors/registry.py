"""The priors that can be saved, by their `kind` in the file format."""

from collections.abc import Callable
from dataclasses import fields

from logitcore.priors.base import Prior

PRIOR_CLASS_BY_KIND: dict[str, type[Prior]] = {}


def register_prior[PriorClass: type[Prior]](
    kind: str, *keys: str
) -> Callable[[PriorClass], PriorClass]:
    """Return a decorator that registers a dataclass, whose saved arguments are `keys`.

    The names are literals, so that renaming a class or a field cannot change the format unnoticed.
    """

    def register(prior_class: PriorClass) -> PriorClass:
        field_names = {field.name for field in fields(prior_class)}
        if field_names != set(keys):
            raise TypeError(f"the keys of {kind!r} must be {sorted(field_names)}, not {keys}")
        if PRIOR_CLASS_BY_KIND.setdefault(kind, prior_class) is not prior_class:
            raise TypeError(f"the prior kind {kind!r} is already registered")
        return prior_class

    return register
