"""The families: maps from a model's logits to outcome probabilities. See docs/polytomous.md."""

from collections.abc import Hashable

from logitcore._utils.validation import check_choice
from logitcore.model.families.binomial import Binomial
from logitcore.model.families.conditional import Conditional
from logitcore.model.families.family import Family, Logits
from logitcore.model.families.polytomous import Adjacent, Cumulative, Multinomial
from logitcore.model.links import LINK_NAMES, Link

__all__ = ["Conditional", "Family", "Logits", "make_family", "restore_family"]

_FAMILY_BY_NAME: dict[str, type[Family]] = {
    family.name: family for family in (Binomial, Multinomial, Cumulative, Adjacent)
}


def make_family(name: str, link: str, parallel: bool, levels: tuple[Hashable, ...] = ()) -> Family:
    """Validate the arguments `family`, `link` and `parallel`, and return their family."""
    check_choice("family", name, _FAMILY_BY_NAME)
    check_choice("link", link, LINK_NAMES)
    if parallel not in (True, False):
        raise ValueError(f"parallel must be True or False, not {parallel!r}")
    family = _FAMILY_BY_NAME[name]
    if link != "logit" and family.requires_logit:
        raise ValueError(f"the {name} family has only the logit link, not {link!r}")
    return family(Link(link), bool(parallel) and family.is_ordinal, levels)


def restore_family(name: str, link: str, parallel: bool, levels: tuple[Hashable, ...]) -> Family:
    """Return the family of a saved model, which may be one that `family=` does not select."""
    if (name, link) == (Conditional.name, "logit"):
        return Conditional(Link(link), False, levels)
    return make_family(name, link, parallel, levels)
