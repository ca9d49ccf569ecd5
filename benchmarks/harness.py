"""Timing contenders side by side, checking that they agree, and printing the table."""

import ctypes
import gc
import re
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

OURS = "streammetrics"


@dataclass
class Race:
    """One piece of work. Each contender does all of it, from a new metric to its value."""

    work: str
    contenders: dict[str, Callable[[], object]]
    per: tuple[int, str] = (1, "run")
    tolerance: float = 1e-4  # most peers accumulate in float32
    unranked: tuple[str, ...] = ()  # shown, but doing another job: they need every row at once
    looser: dict[str, float] = field(default_factory=dict)


@dataclass
class Measured:
    """Returned by a contender that ran in a process of its own."""

    value: object
    peak_mb: float


def status_mb(name):
    return int(re.search(rf"{name}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def _first_run(contender):
    """The value, and how far resident memory rose while it was computed (Linux only)."""
    gc.collect()
    if sys.platform != "linux":
        return contender(), float("nan")
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = status_mb("VmRSS")
    value = contender()
    return (value.value, value.peak_mb) if isinstance(value, Measured) else (value, status_mb("VmHWM") - before)


def _seconds(contender):
    start = time.perf_counter()
    contender()
    return time.perf_counter() - start


def best_seconds(*jobs, turns=3):
    """The best time of each job, over rounds in which they take turns. The first also fills the kernel cache."""
    return np.min([[_seconds(job) for job in jobs] for _ in range(turns)], axis=0).tolist()


def _numbers(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return np.concatenate([_numbers(part) for part in value])
    return np.asarray(value, float).ravel()


def duration(seconds):
    unit, scale = next(
        (u, s) for u, s in (("s", 1), ("ms", 1e3), ("us", 1e6), ("ns", 1e9)) if seconds * s >= 1 or u == "ns"
    )
    return f"{seconds * scale:.3g} {unit}"


def run(race, budget=0.45):
    """Print one table row: the best time of each contender, over rounds in which they take turns."""
    race.contenders[OURS]()  # fills the kernel cache
    values, peaks = {}, {}
    for name, contender in race.contenders.items():
        values[name], peaks[name] = _first_run(contender)
    for name, value in values.items():
        tolerance = race.looser.get(name, race.tolerance)
        np.testing.assert_allclose(
            _numbers(value), _numbers(values[OURS]), tolerance, 1e-9, err_msg=f"{race.work}: {name}"
        )
    times = {name: [] for name in values}
    for turn in range(3):
        for name, contender in race.contenders.items():
            if (
                turn
                and name != OURS
                and min(times[name]) > max(0.5, 3 * min(min(t) for n, t in times.items() if n != OURS))
            ):
                continue  # far too slow to become the fastest peer
            time.sleep(0.02)  # a peer's idle threads spin for a moment
            deadline = time.perf_counter() + budget / 3
            times[name].append(_seconds(contender))
            while time.perf_counter() < deadline:
                times[name].append(_seconds(contender))
    best = {name: min(seconds) / race.per[0] for name, seconds in times.items()}
    ours = best.pop(OURS)
    peer, *others = sorted(best, key=lambda name: (name in race.unranked, best[name]))
    rest = ", ".join(f"{name}{'*' * (name in race.unranked)} {best[name] / ours:.1f}x" for name in others)
    print(
        f"| {race.work} | {duration(ours)}/{race.per[1]} | {peer} {duration(best[peer])} | "
        f"**{best[peer] / ours:.2f}x** | {peaks[OURS]:.0f} / {peaks[peer]:.0f} | {rest} |",
        flush=True,
    )


def header(title):
    print(f"\n### {title}\n\n| Work | Ours | Fastest peer | Ratio | Peak MB, ours / peer | Other peers |")
    print("| --- | --- | --- | --- | --- | --- |", flush=True)


_WRAPPER = """
import resource, subprocess, sys
subprocess.run(sys.argv[2:], check=True, stdout=None if sys.argv[1] == "read" else subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def in_process(command, parse):
    """A contender that runs a command, and may `parse` its lines.

    A small parent starts it, so that its peak memory is its own."""

    def contender():
        done = subprocess.run(
            [sys.executable, "-SE", "-c", _WRAPPER, "read" if parse else "discard", *map(str, command)],
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise RuntimeError(done.stderr)
        *lines, peak = done.stdout.splitlines()
        return Measured(parse and parse(lines), float(peak))

    return contender
