"""The degenerate cases that a study counts in its training sets, and their reports."""

from collections import Counter
from collections.abc import Mapping

from logitcore import errors

PROBLEM_BY_WARNING: dict[type[Warning], str] = {
    errors.SeparationWarning: "separated",
    errors.AliasWarning: "aliased",
    errors.ConvergenceWarning: "not_converged",
    errors.PriorWarning: "prior_conflict",
}
NOTE_BY_PROBLEM = {
    "one_class": "If the training rows lack a class, every method predicts their class frequencies,"
    " with 1/2 added to each count.",
    "constant_column": "A column that is constant in the training rows gets no coefficient, or"
    " keeps its prior.",
    "unseen_level": "A level absent from the training rows is replaced by their modal level.",
    "separated": "A separated fit predicts its limit, which is 0 or 1 along the separating"
    " direction; one such misclassification makes the log loss infinite.",
    "aliased": "An aliased column does not contribute to predictions.",
    "non_estimable": "Some held-out rows are not estimable from their training rows, so their"
    " predictions can depend on the order of the terms: {row_counts}.",
    "not_converged": "Fits that did not converge are included in the scores.",
    "prior_conflict": "In some training sets the prior conflicts with the data.",
    "unidentified_variance": "If the training rows give a random term's variance no finite"
    " estimate, the model is fitted without its random terms.",
}
# Separation and aliasing are common in small training sets, so they appear only in the report.
_REISSUED_WARNINGS: dict[str, tuple[str, type[Warning]]] = {
    "not_converged": ("Fits did not converge", errors.ConvergenceWarning),
    "prior_conflict": ("The prior conflicts with the data", errors.PriorWarning),
    "unidentified_variance": (
        "The random terms were omitted, as a variance has no finite estimate,",
        errors.EstimabilityWarning,
    ),
}


def reissue_warnings(counts_by_method: Mapping[str, Counter[str]], unit: str) -> None:
    """Issue one warning per reissued problem. The key `unit` counts all training sets."""
    for problem, (description, category) in _REISSUED_WARNINGS.items():
        if locations := [
            f"{counts[problem]} of {counts[unit]} {unit} of {method!r}"
            for method, counts in counts_by_method.items()
            if counts[problem]
        ]:
            errors.warn(f"{description} in {' and '.join(locations)}.", category)


def list_problem_notes(counts_by_method: Mapping[str, Counter[str]]) -> list[str]:
    """Return a note for each problem that occurred."""
    totals = sum(counts_by_method.values(), Counter[str]())
    row_counts = ", ".join(
        f"{count} for {method!r}"
        for method, counts in counts_by_method.items()
        if (count := counts["non_estimable_rows"])
    )
    return [note.format(row_counts=row_counts) for x, note in NOTE_BY_PROBLEM.items() if totals[x]]
