"""The runtime's limit: one single-threaded ONNX Runtime request on each core, and nothing else.

python bare_inference.py MODEL COUNT    prints the seconds that COUNT inferences took
"""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(sys.argv[1], options, ["CPUExecutionProvider"])
(image,) = session.get_inputs()
feeds = {image.name: np.random.default_rng(0).random(image.shape, np.float32)}
session.run(None, feeds)
with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
    started = time.perf_counter()
    list(pool.map(lambda _: len(session.run(None, feeds)), range(int(sys.argv[2]))))
    print(time.perf_counter() - started)
