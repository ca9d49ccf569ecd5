"""Runs a check on many seeded random inputs, under a cap on the time and memory of each.

    @fuzzed(count=200)
    def test_numbers_agree_with_python(rng, tmp_path):  # `rng` is a random.Random; the rest are fixtures
        ...

STREAMMETRICS_FUZZ_SECONDS shares that many seconds among the collected checks, on new seeds.
STREAMMETRICS_FUZZ_SEED runs one seed again.
"""

import faulthandler
import functools
import inspect
import itertools
import os
import random
import sys
import time

MOST_CPU_SECONDS = 30  # an input may be the first to need some kernels, which are then compiled
MOST_BYTES = 512 << 20
HUNG_SECONDS = 300
_checks = []


def seeds(count):
    """The first `count` seeds, or new ones until this check's share of the time is spent."""
    if seed := os.environ.get("STREAMMETRICS_FUZZ_SEED"):
        return [int(seed)]
    if seconds := os.environ.get("STREAMMETRICS_FUZZ_SECONDS"):
        deadline = time.monotonic() + float(seconds) / len(_checks)
        return itertools.takewhile(lambda _: time.monotonic() < deadline, itertools.count(random.getrandbits(48)))
    return range(count)


def peak_bytes():
    """The most memory that this process has held, in Python, NumPy, Arrow and kernels alike. Windows does not say."""
    if sys.platform == "win32":
        return 0
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def fuzzed(count):
    """Makes a test of a check whose first parameter is a random generator."""

    def decorate(check):
        @functools.wraps(check)
        def test(**fixtures):
            for seed in seeds(count):
                try:
                    _run_capped(check, seed, fixtures)
                except BaseException as error:
                    error.add_note(f"to run this input again, set STREAMMETRICS_FUZZ_SEED={seed}")
                    raise

        _checks.append(check)
        test.__signature__ = inspect.Signature(list(inspect.signature(check).parameters.values())[1:])
        return test

    return decorate


def _run_capped(check, seed, fixtures):
    started, held = time.process_time(), peak_bytes()
    # No signal interrupts a kernel, so one that hangs ends the process, with every thread's traceback.
    faulthandler.dump_traceback_later(HUNG_SECONDS, exit=True, file=sys.__stderr__)
    try:
        check(random.Random(seed), **fixtures)
    finally:
        faulthandler.cancel_dump_traceback_later()
    assert time.process_time() - started < MOST_CPU_SECONDS, "one input took too long"
    assert peak_bytes() - held < MOST_BYTES, "one input took too much memory"
