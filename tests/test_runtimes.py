"""What every runtime must do, on a model in its own format."""

import os
import random
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import edgeviewer
from edgeviewer import DEMO_DATASET, DEMO_MODEL, EdgeviewerError
from edgeviewer.core.backend import Backend
from edgeviewer.jobs.inspect import inspect_model
from edgeviewer.jobs.request import ModelRequest
from edgeviewer.runtimes.conversion import converted
from edgeviewer.runtimes.interpreters import availability
from edgeviewer.runtimes.opening import open_session
from edgeviewer.runtimes.registry import RUNTIMES
from support.files import COMMAND, cli, require
from support.models import demo_in_pytorch
from support.tensorflow import doubling_graph, scaling_model

CASES = [*RUNTIMES, "onnxruntime in a worker"]
_FROM_ONNX = {"mnn": ".mnn", "ncnn": ".param"}


@pytest.fixture(scope="module", params=CASES)
def case(request, tmp_path_factory):
    """A backend, and a model in its own format."""
    runtime, folder = request.param.split()[0], tmp_path_factory.mktemp("models")
    require(runtime)
    model = DEMO_MODEL
    if runtime in ("litert", "armnn"):
        model = scaling_model(folder / "m.tflite", "float32")
    elif runtime in ("pytorch", "executorch"):
        model = demo_in_pytorch(folder)[".pt2"]
    if suffix := (_FROM_ONNX | {"executorch": ".pte"}).get(runtime):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("EDGEVIEWER_HOME", str(folder))
            model = converted(model, suffix, {})
    return Backend(runtime, threads=1, python=sys.executable * ("worker" in request.param)), model


@pytest.fixture
def opened(home):
    sessions = []

    def open_one(model, backend, **changes):
        sessions.append(open_session(model, replace(backend, **changes), allow_code=True))
        return sessions[-1]

    yield open_one
    for session in sessions:
        session.close()


def noise(session, seed=0):
    (image,) = session.inputs
    return {image.name: np.random.default_rng(seed).random(image.shape, np.float32)}


def test_float32_means_float32_even_from_a_strided_array(case, opened):
    session = opened(case[1], case[0])
    ((name, plain),) = noise(session).items()
    (ours,) = session.infer({name: plain.T.copy().T}).values()
    expected = 2 * plain
    if case[1].suffix != ".tflite":
        expected = opened(DEMO_MODEL, Backend()).infer({"images": plain})["output0"]
    assert session.used.precision == "f32"
    np.testing.assert_allclose(
        ours, expected, rtol=2e-4, atol=2e-3 if case[0].runtime != "mnn" else 2e-2
    )


def test_a_profile_names_layers_where_there_is_a_profiler(case, opened):
    session = opened(case[1], case[0])
    layers = session.profile(noise(session), 2)
    assert bool(layers) == (case[0].runtime not in ("litert", "ncnn", "executorch"))
    if len(layers) > 1:
        assert sum(layer.ms for layer in layers if "conv" in layer.kind.lower()) > 0


def test_threads_do_not_mix_their_results(case, opened):
    session = opened(case[1], case[0])
    feeds = [noise(session, seed) for seed in range(24)]
    alone = [session.infer(one) for one in feeds]
    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(session.infer, feeds))
    np.testing.assert_equal(together, alone)
    assert len({next(iter(one.values())).tobytes() for one in alone}) == len(feeds)


def test_the_device_really_used_is_told(case, opened):
    plain = opened(case[1], case[0]).used.device
    used = opened(case[1], case[0], devices=("Abacus", plain.lower())).used
    assert (used.device, used.fallback) == (plain, f"Abacus is not available; ran on {plain}.")
    with pytest.raises(EdgeviewerError, match="no device called Abacus"):
        opened(case[1], case[0], devices=("Abacus",))


def test_a_device_that_silently_becomes_the_cpu_is_told(opened):
    require("mnn")
    used = opened(DEMO_MODEL, Backend("mnn", ("CUDA",))).used
    assert (used.device, used.fallback) == ("CPU", "CUDA is not available; ran on CPU.")


@pytest.mark.parametrize("damage", ["empty", "random", "half", "start"])
def test_a_damaged_file_is_named(case, tmp_path, damage):
    backend, whole = case[0], case[1].read_bytes()
    junk = random.Random(0).randbytes(4000)
    path = tmp_path / f"damaged{case[1].suffix}"
    path.write_bytes(
        {
            "empty": b"",
            "random": junk,
            "half": whole[: len(whole) // 2],
            "start": junk[:40] + whole[40:],
        }[damage]
    )
    if (weights := case[1].with_suffix(".bin")).exists():
        path.with_suffix(".bin").symlink_to(weights)
    with pytest.raises(EdgeviewerError, match=r"damaged\.\w+: "):
        inspect_model(ModelRequest(path, backend, allow_code=True))


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_a_run_makes_no_network_call(case, tmp_path):
    backend, model = case
    model = DEMO_MODEL if backend.runtime in _FROM_ONNX else model  # its converter too
    switches = ("TELEMETRY", "EXECUTORCH_BUILDING")
    bare = {
        k: v for k, v in os.environ.items() if k != "CI" and not any(one in k for one in switches)
    }
    arguments = [
        "run",
        model,
        DEMO_DATASET,
        "--limit",
        "2",
        "--backend",
        backend.runtime,
        "--allow-code",
    ]
    trace = [
        "strace",
        "-f",
        "--seccomp-bpf",
        "-e",
        "trace=connect,sendto,sendmsg,sendmmsg",
        "-o",
        tmp_path / "calls",
    ]
    done = subprocess.run([*trace, *COMMAND, *arguments], env=bare, capture_output=True, text=True)
    assert "Saved as" in done.stdout or "no known family" in done.stderr
    assert "AF_INET" not in (tmp_path / "calls").read_text()


@pytest.mark.parametrize("runtime", ["onnxruntime", "openvino"])
def test_the_compile_cache_is_used_the_second_time(opened, runtime):
    require(runtime)
    first, second = (opened(DEMO_MODEL, Backend(runtime, compile_cache=True)) for _ in range(2))
    assert (first.used.from_cache, second.used.from_cache, second.metadata) == (
        False,
        True,
        first.metadata,
    )
    np.testing.assert_equal(first.infer(noise(first)), second.infer(noise(first)))


def test_qnn_is_labelled_as_emulated_and_agrees():
    if "QNN" not in availability("onnxruntime").devices:
        pytest.skip("onnxruntime-qnn is not installed")
    result = edgeviewer.bench(
        DEMO_MODEL,
        edgeviewer.open_dataset(DEMO_DATASET, limit=3),
        backends=["onnxruntime", "onnxruntime:QNN"],
        seconds=0.01,
    )
    assert result.entries[1].title == "ONNX Runtime QNN f16 (emulated)"
    assert (result.entries[1].agreement > 0.99, result.verdict(result.entries[1])) == (
        True,
        "emulated",
    )


def test_openvino_runs_a_tensorflow_frozen_graph(tmp_path, opened):
    require("openvino")
    session = opened(doubling_graph(tmp_path / "m.pb"), Backend())
    feeds = noise(session)
    np.testing.assert_equal(
        list(session.infer(feeds).values()), [2 * one for one in feeds.values()]
    )


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs a C compiler")
@pytest.mark.parametrize("runtime", ["onnxruntime", "openvino", "litert"])
def test_a_library_is_loaded_only_with_consent(tmp_path, runtime):
    require(runtime)
    library, marker = tmp_path / "mine.so", tmp_path / "loaded"
    subprocess.run(
        [
            "gcc",
            "-shared",
            "-fPIC",
            f'-DMARKER="{marker}"',
            "-o",
            library,
            Path(__file__).parent / "support/library.c",
        ],
        check=True,
    )
    model = (
        scaling_model(tmp_path / "m.tflite", "float32")
        if runtime == "litert"
        else shutil.copy(DEMO_MODEL, tmp_path / "m.onnx")
    )
    Path(f"{model}.edgeviewer.toml").write_text(f'backend = "{runtime}"\nlibraries = ["mine.so"]')
    assert ("--allow-code" in cli("inspect", model).err, marker.exists()) == (True, False)
    done = cli("inspect", model, "--library", library)
    assert marker.exists()
    assert done.status == 0 or "no known family" in done.err


@pytest.mark.parametrize("runtime", ["litert", "openvino"])
@pytest.mark.parametrize("dtype", ["float32", "uint8", "int8"])
def test_quantised_tensors_carry_real_values(tmp_path, runtime, dtype):
    require(runtime)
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


def test_telemetry_is_off_before_a_runtime_is_imported(tmp_path):
    """In the engine, where a package of the runtime's name tells what it finds."""
    switches = dict.fromkeys(("ORT_DISABLE_TELEMETRY", "OPENVINO_TELEMETRY_OPTOUT"), "0")
    tell = f"import os; raise OSError(''.join(map(os.getenv, {list(switches)})))"
    (tmp_path / "onnxruntime.py").write_text(tell)
    done = cli(
        "inspect",
        DEMO_MODEL,
        "--backend",
        "onnxruntime",
        env=os.environ | switches | {"PYTHONPATH": str(tmp_path)},
    )
    assert "does not load (11)" in done.err
