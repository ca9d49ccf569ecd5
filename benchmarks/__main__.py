"""python -m benchmarks [SECTION ...] [-k TEXT]: time streammetrics beside its peers, as Markdown tables."""

import argparse
import compileall
import importlib
import logging
import os
import platform
import re
import warnings
from importlib.metadata import version

import streammetrics

from . import harness

SECTIONS = ["core", "wide", "catalogue", "groups", "training", "logs", "engines", "memory", "accuracy"]
PACKAGES = "numpy numba pyarrow scikit-learn torch torchmetrics torcheval"
PACKAGES += " rapidstats river fastdigest tdigest pandas polars"

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("sections", nargs="*", default=SECTIONS, help=", ".join(SECTIONS))
parser.add_argument("-k", default="", help="only the work whose name matches this pattern")

if __name__ == "__main__":
    arguments = parser.parse_args()
    compileall.compile_dir(streammetrics.__path__[0], quiet=1)  # as pip has done for the peers
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()},", end=" ")
    print(", ".join(f"{name} {version(name)}" for name in PACKAGES.split()))
    for section in arguments.sections:
        module = importlib.import_module(f"benchmarks.{section}")
        if hasattr(module, "races"):
            harness.header(module.__doc__.splitlines()[0].rstrip("."))
            for race in module.races():
                if re.search(arguments.k, race.work, re.IGNORECASE):
                    harness.run(race)
        if hasattr(module, "study") and not arguments.k:
            module.study()
