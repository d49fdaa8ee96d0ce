import json

import numpy as np
import pytest

import edgeviewer
from edgeviewer import DEMO_DATASET, DEMO_MODEL
from edgeviewer.metrics import latency
from edgeviewer.metrics.changes import agreement
from support import models
from support.files import cli, require


def strict(path):
    return json.loads(path.read_text(), parse_constant=pytest.fail)


def test_every_usable_backend_is_timed_and_checked():
    present = {one.runtime for one in edgeviewer.backends() if one.available}
    done = cli("bench", DEMO_MODEL, DEMO_DATASET, "--iterations", 12, "--seconds", 0.5, "--json")
    rows = {one["backend"]: one for one in done.json["backends"]}
    expected = {
        f"{name}:CPU@f32" for name in present & {"onnxruntime", "openvino", "mnn", "ncnn", "opencv"}
    }
    assert done.status == 0 and expected <= rows.keys()
    assert rows[done.json["fastest"]]["verdict"] == "fastest"
    for one in map(rows.get, expected):
        assert (one["iterations"], one["agreement"] > 0.999) == (12, True)
        assert one["latency_ms"]["p50"] > 0
        assert one["latency_ms"]["p90"] is one["latency_ms"]["p99"] is None  # of 12 samples
        assert (
            min(
                one[name]
                for name in ("load_ms", "first_call_ms", "images_per_second", "peak_memory_mb")
            )
            > 0
        )


def test_raw_timings_and_the_trace_have_each_stage_and_nms(tmp_path):
    models.split_in_two(DEMO_MODEL, tmp_path)
    files = ["--timings", tmp_path / "t.json", "--trace", tmp_path / "c.json"]
    done = cli(
        "bench",
        models.stages_spec(tmp_path, "onnxruntime", "opencv"),
        "--iterations",
        5,
        "--seconds",
        0.05,
        "--profile",
        *files,
        "--json",
    )
    (summary,), raw = done.json["backends"], strict(tmp_path / "t.json")
    (timed,) = raw["backends"]
    assert (raw["unit"], list(timed["pipeline"])) == (
        "ms",
        ["decode", "preprocess", "backbone", "head", "nms"],
    )
    assert np.median(np.add(*timed["inference"].values())) == pytest.approx(
        summary["latency_ms"]["p50"]
    )
    assert {layer["name"].partition(":")[0] for layer in summary["layers"]} == {"backbone", "head"}
    spans = [one for one in strict(tmp_path / "c.json")["traceEvents"] if one["ph"] == "X"]
    assert [one["dur"] / 1e3 for one in spans if one["name"] == "nms"] == pytest.approx(
        timed["pipeline"]["nms"]
    )
    assert min(min(one["ts"], one["dur"]) for one in spans) >= 0


def test_a_named_backend_that_fails_is_a_failed_check():
    done = cli(
        "bench",
        DEMO_MODEL,
        "--backend",
        "onnxruntime",
        "--backend",
        "onnxruntime:Abacus",
        "--seconds",
        0.05,
    )
    assert (done.status, "no device called Abacus" in done.out, "fastest" in done.out) == (
        1,
        True,
        True,
    )


def test_a_runs_timings_export(demo_run, tmp_path):
    edgeviewer.export(demo_run, tmp_path / "t.json", "timings")
    assert (
        strict(tmp_path / "t.json")["steps"]["infer"]
        == (demo_run.run.results.timings_ns[:, 2] / 1e6).tolist()
    )


def test_noise_is_told_from_a_difference():
    rng = np.random.default_rng(0)
    steady = [base + rng.exponential(0.2, 400) for base in (10, 10.1, 11)]
    drifting = 11 + np.repeat(rng.normal(0, 2, 8), 50)
    assert [latency.within_noise(steady[0], other) for other in (*steady[1:], drifting)] == [
        True,
        False,
        True,
    ]


def test_agreement_falls_with_each_kind_of_damage(demo_run):
    good = [demo_run.found.of(index) for index in range(8)]
    kind = type(good[0])
    damaged = {
        "moved": [kind(one.boxes + 2, one.labels, one.scores) for one in good],
        "weaker": [kind(one.boxes, one.labels, one.scores * 0.8) for one in good],
        "relabelled": [kind(one.boxes, one.labels + 1, one.scores) for one in good],
        "silent": [one[:0] for one in good],
    }
    assert agreement(good, good, True) == 1
    assert {
        name: agreement(good, one, True) < 0.9 for name, one in damaged.items()
    } == dict.fromkeys(damaged, True)


def test_fastest_says_which_and_is_remembered(demo_run):
    require("openvino")
    first, again = (cli("run", "--demo", "--backend", "fastest", "--json") for _ in range(2))
    assert first.json["backend"]["choice"].startswith(f"Chose {first.json['backend']['title']}")
    assert again.json["backend"] == first.json["backend"]
    assert first.json["metrics"]["ap"] == pytest.approx(demo_run.metrics["ap"], abs=0.01)
    listed = cli("runs", "--json").json["runs"]
    assert [(one["accuracy"], one["p50_ms"] > 0) for one in listed] == [
        (first.json["metrics"]["ap"], True)
    ] * 2
