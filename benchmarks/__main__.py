"""Runs the benchmark suites: ``python -m benchmarks [suite ...]``."""

import argparse
import importlib

import pyadept as ad
from benchmarks.peers import installed_peers
from benchmarks.race import TABLES, print_summary, save_rows

SUITES = (
    "exponential",
    "product",
    "solvers",
    "factorizations",
    "logarithm",
    "derivative",
    "systems",
    "calls",
    "interfaces",
    "frameworks",
    "jobs",
    "tensor_costs",
    "resources",
)

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("suites", nargs="*", help=f"{', '.join(SUITES)}; or sweep or accuracy")
parser.add_argument("--save", action="store_true", help="replace the figures in docs/data")
arguments = parser.parse_args()
suites = arguments.suites or SUITES

ad.show_config()
print("Peers:", ", ".join(f"{peer.name} {peer.version}" for peer in installed_peers()))
for number, suite in enumerate(suites, 1):
    print(f"\n=== {suite} ({number} of {len(suites)}) ===", flush=True)
    n_before = len(TABLES)
    importlib.import_module(f"benchmarks.{suite}").main()
    if arguments.save and len(TABLES) > n_before:
        save_rows(suite, TABLES[n_before:])
print_summary()
