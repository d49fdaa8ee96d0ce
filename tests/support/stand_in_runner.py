"""ONNX Runtime behind the files and flags of three vendors' runners. FAULT makes it misbehave."""

import os
import re
import sys
import time
from pathlib import Path

import numpy as np
import onnxruntime

words = [part for one in sys.argv[1:] for part in one.split("=", 1) if part != "-N"]
flags, fault = dict(zip(words[::2], words[1::2], strict=True)), os.environ.get("FAULT")
model = next(flags[one] for one in ("--model_path", "--model_file", "-m") if one in flags)
session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
(given,) = session.get_inputs()
if fault == "crash":
    sys.exit("QnnDsp <E> Transport layer setup failed")


def infer(values):
    started = time.perf_counter()
    outputs = session.run(None, {given.name: np.float32(values).reshape(given.shape)})
    return outputs, 1e3 * (time.perf_counter() - started)


def plain(name):
    return re.sub(r"[^0-9A-Za-z]", "_", name)


if "--input_list_path" in flags:
    lines = Path(flags["--input_list_path"]).read_text().splitlines()
    for i, line in enumerate(lines):
        outputs, _ = infer(np.fromfile(line, np.float32))
        print(
            "1 inference took 1.250000 ms, avg 1.250000 ms" * (fault != "silent"), file=sys.stderr
        )
        for k, one in enumerate(outputs):
            data = {"short": one.tobytes()[:-4], "flood": bytes(30 << 20)}.get(fault, one.tobytes())
            Path(flags["--output_folder_path"], f"output_{i}_{k}.raw").write_bytes(data)
    print(f"{len(lines)} inference took 999.0 ms, avg 99.0 ms" * (fault != "silent"))
elif "--input_file" in flags:
    outputs, ms = infer(np.fromfile(f"{flags['--input_file']}_{plain(given.name)}", np.float32))
    print(f"Average latency: {ms} ms")
    for name, one in zip(flags["--output_node"].split(","), outputs, strict=True):
        one.tofile(f"{flags['--output_file']}_{plain(name)}")
else:
    outputs, ms = infer(Path(flags["-d"]).read_text().split())
    print(f"Info: Execution time: {ms:.2f} ms.")
    for name, path, one in zip(
        flags["-o"].split(","), flags["-w"].split(","), outputs, strict=True
    ):
        Path(path).write_text(f"{name}: " + "".join(f"{value:g} " for value in one.ravel()))
