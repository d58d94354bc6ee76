"""Converting the records of earlier format versions to the current one."""

import math

import numpy as np

from logitcore._utils.report import format_p_clause
from logitcore.data.precision import restore_float_levels
from logitcore.storage.archive import Record


def upgrade_record(record: Record, version: int) -> None:
    """Upgrade `record` in place from format `version` to the current version."""
    if version == 1:
        _upgrade_version_1(record)


def _upgrade_version_1(record: Record) -> None:
    """Version 2 adds keys and exact large integers. These values keep a file's old meaning."""
    record["model"] |= {"imputation": None, "random_terms": [], "offset_terms": []}
    for factor in record["model"]["factors"]:
        factor["is_always_reduced"] = False
        if "levels" in factor:
            factor["levels"] = restore_float_levels(factor["levels"])
            factor["level_fractions"] = None
        if factor["expression"] is not None:
            factor["expression"] |= {
                "optional_inputs": [],
                "orders": {},
                "float_dtypes": {},
                "is_categorical": False,
                "keeps_dtypes": False,
            }
    if record["kind"] in ("fit", "polytomous fit"):
        record |= {"kind": "fit", "settings": {}}
        record["statistics"]["design_df"] = None
        is_robust = "Standard errors" in record["report"]["facts"]
        facts = record["report"]["facts"]
        if (test := facts.get("Against the null", "")).endswith("p = 0.000"):
            facts["Against the null"] = test.replace("p = 0.000", format_p_clause(0))
        record["null_test"] = None if is_robust else record["null_test"]
        record["coefficients"] |= {
            "covariance": {"shared": record["coefficients"].pop("root"), "independent_sds": None},
            "estimability": None,
            "is_robust": is_robust,
            "single_unit_factor": np.empty((len(record["coefficients"]["finite"]), 0)),
            "df": math.inf,
        }
    else:
        record["run"]["divergent_draws"] = None
    if record["kind"] == "laplace":
        record |= {"mean": record["mode"], "problems": []}
