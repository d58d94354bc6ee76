"""The Python package marginaleffects, on a statsmodels fit. It needs polars 1."""

from functools import partial

import marginaleffects
import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf

from harness import time_best


class MarginalEffects:
    def __init__(self, formula, columns):
        table = pd.DataFrame(columns)
        table = table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category"))
        self.fit = smf.glm(formula, table, family=sm.families.Binomial()).fit()

    def time_call(self, function_name, keywords, uses_autodiff, repeat_count):
        """Return the shortest time in seconds, and the sorted standard errors."""
        marginaleffects.autodiff(uses_autodiff)
        call, results = partial(getattr(marginaleffects, function_name), self.fit, **keywords), []
        seconds = time_best(lambda: results.append(call()), 0, repeat_count)
        return seconds, np.sort(results[0]["std_error"].to_numpy())
