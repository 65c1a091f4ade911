"""`python -m tests.benchmarks [AREA...]` runs bench_AREA.py, or all of them."""

import importlib
import sys
from pathlib import Path

files = sorted(Path(__file__).parent.glob("bench_*.py"))
areas = [file.stem.removeprefix("bench_") for file in files]
if unknown := set(sys.argv[1:]) - set(areas):
    sys.exit(f"No benchmark is named {', '.join(sorted(unknown))}. There are: {', '.join(areas)}.")
missed = 0
for area in sys.argv[1:] or areas:
    print(f"\n{area}")
    for row in importlib.import_module(f"tests.benchmarks.bench_{area}").run():
        side = "least" if row.at_least else "most"
        bound = "" if row.target is None else f"at {side} {row.target:g}"
        verdict = "" if row.met else "MISSED"
        missed += not row.met
        print(f"  {row.work:<72}{row.value:>10.3f} {row.unit:<6}{bound:<16}{verdict}", flush=True)
sys.exit(1 if missed else 0)
