import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from edgeviewer import EdgeviewerError
from edgeviewer.models.preprocess import Normaliser, fit
from edgeviewer.models.settings import format_setting, parse_setting
from edgeviewer.models.spec import ModelSpec, Setup
from edgeviewer.models.spec_file import read_spec, save_spec
from edgeviewer.runtimes.session import TensorInfo
from support.files import write

FLOAT = TensorInfo("image", (), "float32")


def tensor(image, info=FLOAT, **settings):
    spec = ModelSpec(width=image.shape[1], height=image.shape[0]).updated(settings)
    return Normaliser(spec, info)([fit(image, spec)[0]], 1)


@given(
    st.integers(40, 300),
    st.integers(40, 300),
    st.sampled_from(["stretch", "letterbox", "letterbox-top-left", "crop", "short-side", "native"]),
    st.sampled_from(["half-pixel", "corner", "antialiased"]),
)
def test_the_inverse_finds_what_was_drawn(width, height, resize, sampling):
    image, box = (
        np.zeros((height, width, 3), np.uint8),
        [width // 2 - 9, height // 2 - 7, width // 2 + 8, height // 2 + 6],
    )
    image[box[1] : box[3], box[0] : box[2]] = 255
    picture, placement = fit(
        image, ModelSpec(width=320, height=256, resize=resize, sampling=sampling, pad=0)
    )
    rows, columns = np.nonzero(picture[..., 0] > 127)
    assume(len(rows))
    seen = np.array([[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]], float)
    assert placement.image_from_input(seen)[0] == pytest.approx(box, abs=1.1)
    assert picture.shape[1::-1] == placement.input_size


@pytest.mark.parametrize("size", [(1, 1), (5000, 1), (1, 5000)])
@pytest.mark.parametrize("resize", ["letterbox", "crop", "stretch"])
def test_slivers_fit(size, resize):
    assert fit(np.zeros((*size, 3), np.uint8), ModelSpec(resize=resize))[0].shape == (640, 640, 3)


@pytest.mark.parametrize(
    ("channels", "expected"),
    [
        ("rgb", [1, 0, 0]),
        ("bgr", [0, 0, 1]),
        ("rgba", [1, 0, 0, 1]),
        ("bgra", [0, 0, 1, 1]),
        ("gray", [76 / 255]),
    ],
)
@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
def test_pure_red(channels, expected, layout):
    batch = tensor(np.full((2, 5, 3), (0, 0, 255), np.uint8), channels=channels, layout=layout)
    assert batch.flags.c_contiguous
    assert (batch[0, :, 1, 4] if layout == "nchw" else batch[0, 1, 4]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("sampling", "expected"), [("corner", [-5, 45, 95]), ("half-pixel", [5, 45, 85])]
)
def test_sampling_matches_mnn_and_opencv(sampling, expected):
    row = np.repeat(np.uint8([0, 40, 80, 120, 160, 200]), 3).reshape(1, 6, 3)
    assert (
        tensor(row, width=3, sampling=sampling, mean=[10], scale=[0.5])[0, 0, 0].tolist()
        == expected
    )


@pytest.mark.parametrize(
    ("info", "scale", "expected"),
    [
        (TensorInfo("x", (), "int8", 1 / 255, -128), 1 / 255, [-128, 127]),
        (TensorInfo("x", (), "int8", 1 / 255, -128), 1, [-128, 127]),
        (TensorInfo("x", (), "uint8", 0, 0), 1, [0, 255]),
        (TensorInfo("x", (), "float16"), 1 / 255, [0, 1]),
    ],
)
def test_black_and_white_are_rounded_and_saturated_to_the_input_type(info, scale, expected):
    batch = tensor(np.uint8([[[0] * 3, [255] * 3]]), info, scale=[scale])
    assert (batch.dtype, batch[0, 0, 0].tolist()) == (info.dtype, expected)


def test_mnn_config(tmp_path):
    write(
        tmp_path,
        {
            "full.json": {
                "format": "GRAY",
                "width": 28,
                "height": 32,
                "mean": [127.5],
                "normal": [0.5],
            },
            "bare.json": {"CPU": True},
        },
    )
    full, bare = (read_spec(tmp_path / name).settings for name in ("full.json", "bare.json"))
    assert full == {
        "channels": "gray",
        "width": 28,
        "height": 32,
        "mean": (127.5,),
        "scale": (0.5,),
        "resize": "stretch",
        "sampling": "corner",
    }
    assert (bare["channels"], bare["width"], bare["height"], bare["mean"], bare["scale"]) == (
        "bgr",
        224,
        224,
        (0,),
        (1,),
    )


SETTINGS = {
    "scale": (1 / 255,),
    "mean": (1.5, 2.0, 3.0),
    "anchors": ((1.0, 2.0), (3.0, 4.0)),
    "transposed": True,
    "class_map": {"a b": "c: d"},
    "labels": ("tench, Tinca tinca", "b"),
    "strides": (8, 16),
}


def test_settings_survive_being_typed_and_saved(tmp_path):
    for name, value in SETTINGS.items():
        assert parse_setting(name, format_setting(name, value)) == {name: value}
    save_spec(
        Setup(ModelSpec(), {}, [], []).with_settings(SETTINGS, "user", ""),
        tmp_path / "spec.toml",
        (),
    )
    assert read_spec(tmp_path / "spec.toml").settings == SETTINGS


def test_a_spec_as_people_type_it(tmp_path):
    write(
        tmp_path,
        {
            "spec.toml": '\ufeffChannels = "BGR"\r\n\r\nmean = 127\r\nlabels = "names.txt"',
            "names.txt": "a\r\nb\r\n\r\n",
        },
    )
    assert read_spec(tmp_path / "spec.toml").settings == {
        "channels": "bgr",
        "mean": (127,),
        "labels": ("a", "b"),
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("chanels = 'bgr'", "Did you mean channels"),
        ("channels = 'cmyk'", "cmyk"),
        ("width = 0", "width"),
        ("mean = nan", "mean"),
        ("version = 3", "newer"),
        ("= 1", "line 1"),
    ],
)
def test_a_bad_spec_is_explained(tmp_path, text, message):
    with pytest.raises(EdgeviewerError, match=rf"spec\.toml: .*{message}"):
        read_spec(write(tmp_path, {"spec.toml": text}) / "spec.toml")
