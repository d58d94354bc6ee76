"""Which households in Bangladesh switched from an arsenic-laden well?"""

import logitcore as lc

wells = lc.datasets.wells()
formula = "switch ~ arsenic + distance + education + association"

fit = lc.fit(formula, wells)
print(fit, end="\n\n")

posterior = lc.mcmc(formula, wells, seed=1)
print(posterior, end="\n\n")

print("Odds ratios, with distance per 100 m")
print(posterior.odds_ratios(per={"distance": 100}).round(3), end="\n\n")

print(f"Converged: {posterior.converged} (largest BGR {posterior.bgr.max():.4f})")
print(f"AUC: {lc.auc(wells['switch'], posterior.predict()):.3f}")
