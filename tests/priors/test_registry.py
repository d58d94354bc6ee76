"""The saved records of priors, and the registration of a new prior."""

from dataclasses import dataclass

import numpy as np
import pytest

import logitcore as lc
from logitcore.priors.base import PriorBlock
from logitcore.priors.location_scale import LocationScalePrior
from logitcore.priors.registry import PRIOR_CLASS_BY_KIND, register_prior
from logitcore.storage.priors import build_prior_record, read_prior

FORMULA, HEART = "heart ~ age + angina", lc.datasets.heart()
FLAT_RECORD = {"kind": "Flat", "arguments": {}}
NORMAL_ARGUMENTS = {"mean": 0, "sd": 2, "cov": None, "intercept": None, "standardized": False}


@dataclass(frozen=True, repr=False, eq=False)
class Precision(LocationScalePrior):
    """A prior that the package does not define: zero-mean normal, by its precision."""

    tau: float

    def resolve_block(self, model, indices):
        return PriorBlock(indices, 0, self.tau**-0.5, standardized=self.standardized)


@pytest.mark.parametrize(
    ("prior", "kind", "arguments"),
    [
        (lc.Flat(), "Flat", {}),
        (lc.Jeffreys(), "Jeffreys", {}),
        (lc.Ridge("la"), "Ridge", {"k": "la"}),
        (lc.Normal(0, 2), "Normal", NORMAL_ARGUMENTS),
        (
            lc.StudentT(3, {"kind": 1, "arguments": 2}, intercept=lc.Flat()),
            "StudentT",
            {
                "df": 3,
                "scale": {"kind": 1, "arguments": 2},
                "location": 0,
                "intercept": FLAT_RECORD,
                "standardized": False,
            },
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_record_has_the_keys_of_format_version_1(prior, kind, arguments):
    record = {"kind": kind, "arguments": arguments}
    assert build_prior_record(prior) == record
    assert repr(read_prior(record)) == repr(prior)


@pytest.mark.parametrize(
    ("kind", "arguments", "message"),
    [
        ("Horseshoe", {}, "unknown"),
        ("Normal", {"mean": 0, "sd": 1}, "wrong keys"),
        ("Normal", NORMAL_ARGUMENTS | {"sd": -1}, "positive"),
        ("Normal", NORMAL_ARGUMENTS | {"standardized": "yes"}, "True or False"),
        ("Normal", NORMAL_ARGUMENTS | {"intercept": FLAT_RECORD | {"extra": 1}}, "wrong keys"),
        ("Normal", NORMAL_ARGUMENTS | {"intercept": {"kind": "Flat"}}, "intercept must be"),
    ],
)
def test_invalid_record_raises_value_error(kind, arguments, message):
    with pytest.raises(ValueError, match=message):
        read_prior({"kind": kind, "arguments": arguments})


def test_new_prior_samples_and_is_saved_once_registered(tmp_path, request):
    path, prior = tmp_path / "posterior.zip", Precision(0.25, intercept=Precision(0.01))
    posterior = lc.mcmc(FORMULA, HEART, prior=prior, seed=0)
    equivalent = lc.mcmc(FORMULA, HEART, prior=lc.Normal(0, [10, 2, 2]), seed=0)
    np.testing.assert_array_equal(posterior.draws, equivalent.draws)
    with pytest.raises(ValueError, match="register_prior"):
        posterior.save(path)

    register_prior("Precision", "tau", "intercept", "standardized")(Precision)
    request.addfinalizer(lambda: PRIOR_CLASS_BY_KIND.pop("Precision"))
    posterior.save(path)
    assert repr(lc.load(path).prior) == "Precision(0.25, intercept=Precision(0.01))"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("Precision", "tau"), "keys of 'Precision'"),
        (("Normal", "tau", "intercept", "standardized"), "already registered"),
    ],
)
def test_invalid_registration_raises_type_error(arguments, message):
    with pytest.raises(TypeError, match=message):
        register_prior(*arguments)(Precision)
