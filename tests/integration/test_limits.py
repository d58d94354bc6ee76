"""Size limits raise before allocating; the calls run under an address-space limit."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import logitcore as lc

SCRIPT = """
import os, resource, sys
import formulaic, numpy as np, pandas as pd, scipy.interpolate
import logitcore as lc

rows = np.arange(1_000_000)
tall = pd.DataFrame({"y": rows % 2, "g": rows % 5000, "h": rows % 4999, "x": 1.0 * rows})
wide = pd.DataFrame(np.ones((4, 20_000)).cumsum(axis=0)).add_prefix("x").assign(y=[0, 1, 0, 1])
heart = lc.datasets.heart()
names = list(wide)

used_bytes = int(open("/proc/self/statm").read().split()[0]) * os.sysconf("SC_PAGE_SIZE")
resource.setrlimit(resource.RLIMIT_AS, (used_bytes + 400_000_000,) * 2)
for call in sys.argv[1:]:
    try:
        print("accepted", type(eval(call)))
    except ValueError as error:
        print(error)
"""
REMEDIES = {
    "lc.mcmc('heart ~ age', heart, 10**9)": "increase thin",
    "lc.rjmcmc('heart ~ age', heart, 10**9)": "increase thin",
    "lc.mcmc('heart ~ age', heart, chains=10**6)": "chains",
    "lc.laplace('heart ~ age', heart, threads=1).predict_draws({'age': rows})": "fewer rows",
    "lc.fit('y ~ C(x, contr.sum)', tall[:20_000])": "default coding",
    "lc.fit('y ~ C(g):C(h)', tall)": "merge levels",
    "lc.fit('y ~ .**2', {f'x{j}': tall.x for j in range(12)} | {'y': tall.y})": "drop interactions",
    "lc.fit('y ~ ns(x, 10**8)', tall)": "lower df",
    "lc.fit('y ~ poly(x, degree=10**8)', tall)": "lower df",
    "lc.fit('g ~ x', tall, family='multinomial')": "group them",
    "lc.fit('I(h % 100) ~ C(g)', tall[:100_000], family='multinomial')": "merge levels",
    "lc.mcmc(wide, 'y')": "rjmcmc",
    "lc.laplace(wide, 'y')": "3.2 GB",
    "lc.rjmcmc('y ~ C(x // 2)', tall[:40_000], 10)": "3.2 GB; merge levels",
    "lc.fit('I(g % 3) ~ C(x // 2)', tall[:40_000], family='multinomial')": "levels or drop terms",
    "lc.fit('y ~ ' + '*'.join(names[:40]), wide)": "cross fewer",
    "lc.fit('y ~ .**2', wide)": "lower the power",
    "lc.fit('y ~ (x0 + x1)**99999999', wide)": "lower the power",
    "lc.fit('y ~ ' + '+'.join(names[:6000]), wide)": "write .",
    "lc.stepwise(wide[names[-40:]], 'y', direction='exhaustive')": "direction='both'",
}


@pytest.mark.skipif(sys.platform != "linux", reason="requires RLIMIT_AS and /proc")
def test_exceeded_limit_raises_with_remedy_before_allocating():
    output = subprocess.check_output([sys.executable, "-c", SCRIPT, *REMEDIES], text=True)
    for remedy, message in zip(REMEDIES.values(), output.splitlines(), strict=True):
        assert remedy in message


def test_formula_with_1100_terms_is_parsed():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(6, 1100))).add_prefix("x")
    formula = "y ~ " + " + ".join(data)
    assert len(lc.laplace(formula, data.assign(y=[0, 1] * 3)).terms) == 1100
