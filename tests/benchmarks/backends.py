"""Reported latency against a bare loop over each runtime, and NMS against bare NumPy and OpenCV."""

import os
import statistics
import time

os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"

import cv2
import numpy as np
from inputs import MODELS
from measure import report

import edgeviewer
from edgeviewer.models.decoders import FAMILIES
from edgeviewer.models.postprocess import finish
from edgeviewer.models.preprocess import Placement
from edgeviewer.models.spec import ModelSpec
from edgeviewer.runtimes.conversion import converted

YOLOX = MODELS / "yolox_nano/yolox_nano.onnx"
TFLITE = MODELS / "yolox_nano/yolox_nano_float16_quantize.tflite"
IMAGE = np.random.default_rng(0).random((1, 3, 416, 416), np.float32) * 255


def p50(call, seconds=1):
    times, until = [], time.monotonic() + seconds
    while time.monotonic() < until:
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return statistics.median(times[len(times) // 5 :])


def onnxruntime():
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(YOLOX, options, ["CPUExecutionProvider"])
    return lambda: session.run(None, {"images": IMAGE})


def openvino():
    import openvino

    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
    request = openvino.Core().compile_model(YOLOX, "CPU", settings).create_infer_request()
    return lambda: request.infer([IMAGE])


def litert():
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(str(TFLITE), num_threads=1)
    interpreter.allocate_tensors()
    (given,), (taken,) = interpreter.get_input_details(), interpreter.get_output_details()
    return lambda: (
        interpreter.set_tensor(given["index"], IMAGE),
        interpreter.invoke(),
        interpreter.get_tensor(taken["index"]),
    )


def mnn():
    import MNN

    interpreter = MNN.Interpreter(str(converted(YOLOX, ".mnn", {})))
    session, kind = (
        interpreter.createSession({"numThread": 1}),
        (MNN.Halide_Type_Float, MNN.Tensor_DimensionType_Caffe),
    )
    host = MNN.Tensor((1, 3549, 85), kind[0], np.zeros((1, 3549, 85), np.float32), kind[1])

    def call():
        interpreter.getSessionInput(session).copyFrom(
            MNN.Tensor(IMAGE.shape, kind[0], IMAGE, kind[1])
        )
        interpreter.runSession(session)
        interpreter.getSessionOutput(session).copyToHostTensor(host)

    return call


def ncnn():
    import ncnn

    net, path = ncnn.Net(), converted(YOLOX, ".param", {})
    net.opt.num_threads, net.opt.use_fp16_storage = 1, False
    net.load_param(str(path))
    net.load_model(str(path.with_suffix(".bin")))

    def call():
        with net.create_extractor() as extractor:
            extractor.input("images", ncnn.Mat(IMAGE[0]))
            extractor.extract("output")

    return call


def opencv():
    cv2.setNumThreads(1)
    net = cv2.dnn.readNet(str(YOLOX))
    return lambda: (net.setInput(IMAGE), net.forward())


for bare in (onnxruntime, openvino, litert, mnn, ncnn, opencv):
    call, name, rounds = bare(), bare.__name__, []
    for _ in range(3):
        (entry,) = edgeviewer.bench(
            TFLITE if bare is litert else YOLOX, backends=[name], threads=1, seconds=0.6
        ).entries
        rounds.append((np.median(entry.times_ms) / 1e3, p50(call, 0.8)))
    report(f"bench: p50 on {name}", *np.median(rounds, axis=0), "a bare loop")

rng = np.random.default_rng(0)
rows = np.hstack(
    [
        rng.uniform(0, 1000, (127_800, 2)),
        rng.uniform(30, 200, (127_800, 2)),
        rng.uniform(0, 0.5, (127_800, 81)),
    ]
).astype(np.float32)
lit = rng.choice(len(rows), 400, replace=False)
rows[lit, 4], rows[lit, rng.integers(5, 85, 400)] = rng.uniform(0.96, 1, 400), 0.97
spec = ModelSpec(
    decoder="yolov5", box_layout="xywh", min_score=0.9, nms_iou=0.5, max_detections=1000
)
placement = Placement((1920, 1080), (1920, 1080), (1, 1), (0, 0))


def ours():
    return finish(
        FAMILIES["yolov5"].decode({"rows": rows[None]}, spec, (1920, 1080)), placement, spec
    )


def bare_nms():
    likely = rows[rows[:, 4] > 0.9]
    scores = likely[:, 5:] * likely[:, 4:5]
    return cv2.dnn.NMSBoxesBatched(
        likely[:, :4], scores.max(axis=1), scores.argmax(axis=1), 0.9, 0.5
    )


assert len(ours()) == len(bare_nms())
report(
    f"decode and NMS, 127,800 × 85, {len(ours())} left",
    p50(ours),
    p50(bare_nms),
    "NumPy and OpenCV",
)
