"""Files that are small on disk and vast once read are refused by name, in little memory."""

import resource
import struct
import zlib

import pytest

from edgeviewer import DEMO_DATASET, DEMO_MODEL
from support.files import cli, write

DEEP = 200_000


def png(side, rows=b""):
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 1, 0, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def entities():
    levels = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    return (
        f'<!DOCTYPE a [<!ENTITY e0 "ha">{levels}]><annotation><object>&e10;</object></annotation>'
    )


def aliases():
    levels = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 10}]\n" for n in range(10))
    return f"a0: &a0 [ha]\n{levels}names: *a10\nval: ."


def in_little_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (900 << 20,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("vast.png", lambda: png(100_000), "above the limit of 400 megapixels"),
        ("large.png", lambda: png(19_992, bytes(2500 * 19_992)), "too many for the memory"),
        ("entities.xml", entities, "declares XML entities"),
        (
            "deep.xml",
            lambda: f"<annotation>{'<object>' * DEEP}{'</object>' * DEEP}</annotation>",
            "nests",
        ),
        ("aliases.yaml", aliases, "aliases of lists"),
        ("deep.yaml", lambda: "names: " + "[" * DEEP, "nests"),
        ("deep.json", lambda: '{"images": [], "info": ' + "[" * DEEP, "nests"),
        ("classes.yaml", lambda: "names: {4000000000: a}\nval: .", "above the limit"),
        ("huge.json", lambda: '{"images": [', "larger than the limit"),
        ("deep.toml", lambda: "mean = " + "[" * DEEP, "nests"),
    ],
)
def test_a_bomb_is_refused(tmp_path, name, content, cause):
    path = write(tmp_path, {name: content()}) / name
    if name == "huge.json":
        with path.open("ab") as file:
            file.truncate(3 << 30)
    given = (DEMO_DATASET, "--spec", path) if name.endswith(".toml") else (path,)
    done = cli("run", DEMO_MODEL, *given, "--no-diagnose", preexec_fn=in_little_memory)
    assert (done.status, name in done.err, cause in done.err) == (2, True, True), done.err
