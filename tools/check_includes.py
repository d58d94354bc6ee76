"""Check that cpp/ includes follow the layer order and contain no cycle."""

import graphlib
import re
import sys
from pathlib import Path

CPP_DIRECTORY = Path(__file__).resolve().parents[1] / "cpp"

# A directory may include only itself and the directories before it.
LAYERS = (
    "base",
    "kernels",
    "design",
    "linalg",
    "families",
    "priors",
    "density",
    "optimize",
    "firth",
    "regularization",
    "fitting",
    "inference",
    "mixed",
    "subsampling",
    "mcmc",
    "hierarchical",
    "selection",
    "diagnostics",
    "metrics",
    "predictive",
    "bindings",
)


def read_includes(directory: Path) -> dict[str, list[str]]:
    """Map each source file's relative path to the project headers that it includes."""
    return {
        path.relative_to(directory).as_posix(): re.findall(
            r'^#include "(.+)"', path.read_text(encoding="utf-8"), re.MULTILINE
        )
        for path in sorted(directory.rglob("*.[ch]pp"))
    }


def find_errors(includes: dict[str, list[str]]) -> list[str]:
    """Return one message per violation of the layer order, and one for an include cycle."""
    errors = []
    for source, headers in includes.items():
        layer = source.partition("/")[0]
        if layer not in LAYERS:
            errors.append(f"cpp/{source}: directory {layer!r} is not in LAYERS")
            continue
        allowed_layers = LAYERS[: LAYERS.index(layer) + 1]
        errors += [
            f"cpp/{source}: includes {header}, which is not in {layer}/ or an earlier layer"
            for header in headers
            if header.partition("/")[0] not in allowed_layers
        ]
    try:
        graphlib.TopologicalSorter(includes).prepare()
    except graphlib.CycleError as error:
        errors.append("include cycle: " + " -> ".join(reversed(error.args[1])))
    return errors


if __name__ == "__main__":
    sys.exit("\n".join(find_errors(read_includes(CPP_DIRECTORY))) or None)
