"""Benchmarks logitcore against its peers: `python bench/run.py [suite[:row,...] ...]`.

Each row measures logitcore and its baseline in this run, by default on one core.
"""

import argparse
import importlib
import os
import platform

# Libraries read these variables at import time, so they are set before any such import.
for pool in ("OPENBLAS", "MKL", "NUMBA", "RAYON"):
    os.environ[f"{pool}_NUM_THREADS"] = "1"

SUITES = (
    "walk",
    "fit",
    "design_blocks",
    "regularization",
    "memory",
    "evaluation",
    "workflow",
    "sampler",
    "subsample",
    "posterior",
    "predictive",
    "jump",
    "studies",
    "validation",
    "polytomous",
    "matched",
    "survey",
    "effects",
    "mixed",
    "hierarchical",
    "partitioned",
    "interfaces",
    "methods",
    "growth",
    "ablation",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="suite", help=", ".join(SUITES))
    selections = [argument.partition(":")[::2] for argument in parser.parse_args().suites or SUITES]
    if unknown := {name for name, _ in selections} - set(SUITES):
        parser.error(f"unknown suite: {unknown.pop()}")

    import harness
    import logitcore as lc

    print(f"logitcore {lc.__version__} ({lc.simd}) on {platform.platform()}")
    for name, rows in selections:
        try:
            suite = importlib.import_module(f"suites.{name}")
        except ModuleNotFoundError as error:
            print(f'\n{name}: skipped, as {error.name} is missing; pip install ".[bench]"')
            continue
        row_names, known_names = rows.split(",") if rows else [], getattr(suite, "ROWS", ())
        if unknown := set(row_names) - set(known_names):
            parser.error(f"unknown row: {unknown.pop()}; {name} has {list(known_names)}")
        comparisons = suite.run_suite(row_names) if row_names else suite.run_suite()
        harness.print_table(suite.__doc__, comparisons)


if __name__ == "__main__":
    main()
