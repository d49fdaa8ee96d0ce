"""Timing whole processes, and printing ratios."""

import os
import statistics
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

HERE = Path(__file__).parent
EDGEVIEWER = [sys.executable, "-m", "edgeviewer"]
ROUNDS = int(os.environ.get("ROUNDS", 3))


class Measured(NamedTuple):
    seconds: float
    megabytes: float
    output: str


def measure(*command):
    """Memory is the sum of each process's own peak, which bounds the peak of their sum."""
    peaks = {}
    started = time.perf_counter()
    with psutil.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as process:
        while True:
            try:
                output = process.communicate(timeout=0.05)[0]
                break
            except subprocess.TimeoutExpired:
                with suppress(OSError, IndexError):
                    children = (
                        Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
                    )
                    for pid in (process.pid, *children):
                        peaks[pid] = int(
                            Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]
                        )
    assert process.returncode == 0, command
    return Measured(time.perf_counter() - started, sum(peaks.values()) / 1024, output)


def bare_inference(model, count):
    """The seconds of so many inferences, without starting or loading."""
    return float(measure(sys.executable, HERE / "bare_inference.py", model, count).output)


def alternate(**contenders):
    """The median of each, taking turns so that a busy moment hits all alike."""
    rounds = [{name: one() for name, one in contenders.items()} for _ in range(ROUNDS)]
    return {name: statistics.median_low(one[name] for one in rounds) for name in contenders}


def report(what, ours, theirs, against, note=""):
    print(
        f"{what:<48} {ours:8.4g} s  {ours / theirs:5.2f} × {against} ({theirs:.4g} s)  {note}",
        flush=True,
    )
