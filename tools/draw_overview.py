"""Draws the README's figure, docs/images/overview.png, from the bundled wells data."""

from pathlib import Path

import numpy as np
from matplotlib import pyplot
from PIL import Image

import logitcore as lc

wells = lc.datasets.wells()
formula = "switch ~ log(arsenic) + distance + education + association"
fit, posterior = lc.fit(formula, wells), lc.mcmc(formula, wells, seed=1)
study = lc.sample_size_study(formula, wells, ["aic", "bic", "mcmc"], repeats=3, seed=1)

pyplot.rcParams.update({"axes.spines.top": False, "axes.spines.right": False, "font.size": 9})
figure, axes = pyplot.subplots(1, 3, figsize=(11, 3.3), dpi=140, layout="constrained")
results = {"fit": fit, "mcmc": posterior}
lc.plot.forest(results, odds_ratios=True, per={"distance": 100, "education": 4}, ax=axes[0])
lc.plot.effect(posterior, "arsenic", wells, ax=axes[1]).set_xlabel("arsenic")
study.plot(axes[2])

figure.canvas.draw()
image = Image.fromarray(np.asarray(figure.canvas.buffer_rgba())).convert("RGB")
image.quantize(128, Image.Quantize.MAXCOVERAGE).save(
    Path(__file__).parents[1] / "docs/images/overview.png", optimize=True
)
