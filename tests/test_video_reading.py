"""A video is read on past damage, and says how many frames that cost."""

import random
import socket
import struct

import cv2
import numpy as np
import pytest

from edgeviewer import EdgeviewerError
from edgeviewer.datasets.video import Video
from edgeviewer.datasets.video_containers import Container, examine_container

FRAMES = 60
KINDS = [("mp4", "mp4v"), ("avi", "MJPG"), ("avi", "XVID"), ("mkv", "mp4v"), ("mkv", "MJPG")]
STREAMS = [("ts", "mp4v"), ("m2ts", "mp4v"), ("mpg", "PIM1"), ("vob", "mpg2"), ("wmv", "WMV2")]


def write_video(path, codec):
    noise = np.random.default_rng(0).integers(256, size=(FRAMES, 48, 64, 3), dtype=np.uint8)
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*codec), 25, (64, 48))
    for frame in noise:
        writer.write(frame)
    writer.release()
    return path.read_bytes()


def read_to_end(video):
    count = 0
    while video.advance():
        assert video.pixels().shape == (48, 64, 3)
        count += 1
    return count, video.lost_frames


@pytest.mark.parametrize(("suffix", "codec"), KINDS)
def test_a_sound_video_loses_nothing(tmp_path, suffix, codec):
    write_video(tmp_path / f"a.{suffix}", codec)
    video = Video(tmp_path / f"a.{suffix}")
    assert read_to_end(video) == (FRAMES, 0)
    video.seek(30)
    assert read_to_end(video) == (FRAMES - 30, 0)


@pytest.mark.parametrize(("suffix", "codec"), KINDS)
@pytest.mark.parametrize("place", [0.06, 0.3, 0.8])
@pytest.mark.parametrize("is_noise", [False, True])
def test_reading_goes_on_past_a_patch(tmp_path, suffix, codec, place, is_noise):
    path = tmp_path / f"a.{suffix}"
    data = write_video(path, codec)
    start = int(len(data) * place)
    length = len(data) // 10
    patch = random.Random(0).randbytes(length) if is_noise else bytes(length)
    path.write_bytes(data[:start] + patch + data[start + length :])
    count, lost = read_to_end(Video(path))
    assert count >= 0.6 * FRAMES
    assert count + lost == FRAMES


@pytest.mark.parametrize(("suffix", "codec"), KINDS[1:])
def test_a_cut_off_end_is_counted(tmp_path, suffix, codec):
    path = tmp_path / f"a.{suffix}"
    data = write_video(path, codec)
    path.write_bytes(data[: len(data) // 2])
    count, lost = read_to_end(Video(path))
    assert 0 < lost == FRAMES - count


def test_a_count_that_follows_from_the_duration_is_not_held_against_the_file(tmp_path):
    path = tmp_path / "a.mkv"
    data = write_video(path, "mp4v")
    duration = data.index(b"\x44\x89\x88") + 3  # as longer sound, or a pause, would make it
    path.write_bytes(data[:duration] + struct.pack(">d", 4000) + data[duration + 8 :])
    video = Video(path)
    assert video.length > FRAMES
    assert read_to_end(video) == (FRAMES, 0)


def test_frames_that_an_edit_list_hides_are_not_lost(tmp_path):
    path = tmp_path / "a.mp4"
    data = write_video(path, "mp4v")
    duration = data.rindex(b"elst") + 12
    shown = int.from_bytes(data[duration : duration + 4]) // 2
    path.write_bytes(data[:duration] + shown.to_bytes(4) + data[duration + 4 :])
    assert read_to_end(Video(path)) == (FRAMES // 2, 0)


@pytest.mark.parametrize("name", ["a.mp4", "a.m3u8"])
def test_a_playlist_does_not_reach_the_network(tmp_path, name):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        lines = ["#EXTM3U", "#EXT-X-TARGETDURATION:1", "#EXTINF:1,", address, "#EXT-X-ENDLIST"]
        (tmp_path / name).write_text("\n".join(lines))
        with pytest.raises(EdgeviewerError, match="not a video"):
            Video(tmp_path / name)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize(("suffix", "codec"), STREAMS)
@pytest.mark.parametrize("is_noise", [False, True])
def test_a_patch_in_a_run_of_packets_is_counted(tmp_path, suffix, codec, is_noise):
    path = tmp_path / f"a.{suffix}"
    data = write_video(path, codec)
    assert read_to_end(Video(path)) == (FRAMES, 0)
    with path.open("rb") as file:
        assert examine_container(file) is Container.ESTIMATED
    start = len(data) // 3
    length = len(data) // 5
    patch = random.Random(0).randbytes(length) if is_noise else bytes(length)
    path.write_bytes(data[:start] + patch + data[start + length :])
    count, lost = read_to_end(Video(path))
    assert lost > 0
    assert count + lost == pytest.approx(FRAMES, abs=2)


def test_packets_that_a_transport_stream_dropped_are_missed(tmp_path):
    path = tmp_path / "a.ts"
    data = write_video(path, "mp4v")
    path.write_bytes(data[: 188 * 100] + data[188 * 141 :])
    count, lost = read_to_end(Video(path))
    assert 0 < lost == FRAMES - count


def test_joined_transport_streams_lose_nothing(tmp_path):
    path = tmp_path / "a.ts"
    path.write_bytes(write_video(path, "mp4v") * 2 + bytes(4096))
    assert read_to_end(Video(path)) == (2 * FRAMES, 0)
