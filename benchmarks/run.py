"""Prints the tables of docs/benchmarks.md: `make bench`, or `make bench ONLY="pricers models"`."""

import sys
from importlib import import_module

PARTS = (
    "pricers",
    "models",
    "training",
    "real_quotes",
    "hidden_quotes",
    "american",
    "using_a_fit",
    "scenarios",
    "sampler",
    "sliders",
    "breadth",
    "whole_run",
)

for part in sys.argv[1:] or PARTS:
    if part == "screenshot":
        import_module("sliders").screenshot()
    elif part in PARTS:
        print(f"## {part}\n", flush=True)
        import_module(part).main()
    else:
        sys.exit(f"a part must be one of {', '.join(PARTS)}, got {part!r}")
