"""What every runtime must do, on a model in its own format."""

import os
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import edgeviewer
from edgeviewer import DEMO_DATASET, DEMO_MODEL, EdgeviewerError
from edgeviewer.core.backend import Backend
from edgeviewer.runtimes import RUNTIMES, availability, open_session
from support.tflite import scaling_model


@pytest.fixture(scope="module", params=["onnxruntime", "openvino", "litert"])
def case(request, tmp_path_factory):
    if not availability(request.param).available:
        pytest.skip(f"{request.param} is not installed")
    folder = tmp_path_factory.mktemp("models")
    return request.param, scaling_model(
        folder / "m.tflite", "float32"
    ) if request.param == "litert" else DEMO_MODEL


def test_threads_do_not_mix_their_results(case):
    session = open_session(case[1], Backend(case[0], threads=1))
    (image,) = session.inputs
    feeds = [
        {image.name: np.random.default_rng(seed).random(image.shape, np.float32)}
        for seed in range(24)
    ]
    alone = [session.infer(one) for one in feeds]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(session.infer, feeds))
    np.testing.assert_equal(together, alone)
    assert len({next(iter(one.values())).tobytes() for one in alone}) == len(feeds)


def test_the_device_really_used_is_told(case):
    used = open_session(case[1], Backend(case[0], ("Abacus", "cpu"))).used
    assert (used.device, used.precision, used.fallback) == (
        "CPU",
        "f32",
        "Abacus is not available; ran on CPU.",
    )
    with pytest.raises(EdgeviewerError, match="no device called Abacus"):
        open_session(case[1], Backend(case[0], ("Abacus",)))


@pytest.mark.parametrize("damage", ["empty", "random", "half"])
def test_a_damaged_file_is_named(case, tmp_path, damage):
    whole = case[1].read_bytes()
    path = tmp_path / f"damaged{case[1].suffix}"
    path.write_bytes(
        {
            "empty": b"",
            "random": random.Random(0).randbytes(4000),
            "half": whole[: len(whole) // 2],
        }[damage]
    )
    with pytest.raises(EdgeviewerError, match=r"damaged\.\w+: "):
        edgeviewer.run(path, DEMO_DATASET, backend=case[0])


@pytest.mark.parametrize("runtime", ["litert", "openvino"])
@pytest.mark.parametrize("dtype", ["float32", "uint8", "int8"])
def test_quantised_tensors_carry_real_values(tmp_path, runtime, dtype):
    if not availability(runtime).available:
        pytest.skip(f"{runtime} is not installed")
    session = open_session(scaling_model(tmp_path / "m.tflite", dtype), Backend(runtime))
    (image,) = session.inputs
    real = np.linspace(0, 1, 192).reshape(image.shape)
    (doubled,) = session.real(session.infer({image.name: image.encode(real)})).values()
    assert doubled == pytest.approx(2 * real, abs=0.01)


def test_openvino_agrees_with_onnx_runtime_from_onnx_and_from_ir(demo_run, tmp_path):
    openvino = pytest.importorskip("openvino")
    openvino.save_model(
        openvino.Core().read_model(DEMO_MODEL), tmp_path / "m.xml", compress_to_fp16=False
    )
    for model in (DEMO_MODEL, tmp_path / "m.xml"):
        run = edgeviewer.run(model, DEMO_DATASET, backend="openvino", diagnose=False)
        assert run.metrics["ap"] == pytest.approx(demo_run.metrics["ap"], abs=1e-4)
        assert run.run.info.model.setup.source_of("labels") == "file"


def test_a_missing_runtime_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "edgeviewer.runtimes.litert", None)
    missing = availability("litert")
    assert (missing.available, missing.reason, missing.install) == (
        False,
        "not installed",
        "pip install ai-edge-litert",
    )


def test_telemetry_is_off_before_any_runtime_is_imported():
    script = (
        "import os, sys, edgeviewer.runtimes; print(*(os.environ[k] for k in sys.argv[1:]), "
        f"sys.modules.keys() & {set(RUNTIMES)})"
    )
    switches = dict.fromkeys(("ORT_DISABLE_TELEMETRY", "OPENVINO_TELEMETRY_OPTOUT"), "0")
    assert (
        subprocess.check_output(
            [sys.executable, "-c", script, *switches], env=os.environ | switches, text=True
        )
        == "1 1 set()\n"
    )
