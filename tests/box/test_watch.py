import json
import os
import pty
import queue
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

import toys
from edgeguard import Runtime
from edgeguard.watch import camera, events

CLIP = toys.SAMPLES / "clip.mkv"
WATCH = [sys.executable, "-m", "edgeguard", "watch"]


def frames_of(result):
    return [event for event in result.events if event["event"] == "frame"]


def test_the_clips_attacked_frames_are_flagged(cli):
    result = cli("watch", CLIP, "--json", status=0)
    frames = frames_of(result)
    assert [f["frame"] for f in frames] == list(range(32))
    assert [f["objects"][0]["suspicious"] for f in frames] == [n % 8 in (4, 5) for n in range(32)]
    assert {"time", "source", "latency_ms", "dropped"} < set(frames[0])
    assert [result.events[-1][key] for key in ("state", "frames", "suspicious")] == ["ended", 32, 8]


def test_only_the_region_is_checked(cli, colour_guard, tmp_path):
    frame = np.zeros((32, 64, 3), np.uint8)
    frame[:, :48, 0] = frame[:, 48:, 2] = 200
    video = toys.save_video(tmp_path / "v.mkv", [frame] * 5)
    watch = ["watch", video, "--model", colour_guard, "--json", "--max-frames", 2]
    assert [f["objects"][0]["label"] for f in frames_of(cli(*watch))] == ["red", "red"]
    (found,) = frames_of(cli(*watch, "--roi", "48,0,16,32"))[0]["objects"]
    assert (found["label"], found["box"]) == ("blue", [48, 0, 64, 32])
    assert cli(*watch, "--roi", "48,0,64,32").fails_with("outside the 64×32 frame")
    assert cli(*watch, "--roi", "1,2,3").fails_with("X,Y,WIDTH,HEIGHT")


def test_a_folder_plays_in_natural_order_and_counts_the_unreadable(cli, colour_guard, tmp_path):
    for name, image in zip(("f2", "f10", "f11"), toys.colour_images(3)[0], strict=True):
        toys.save_image(tmp_path / f"{name}.png", image)
    (tmp_path / "f3.png").write_text("")
    result = cli("watch", tmp_path, "--model", colour_guard, "--json")
    assert [f["objects"][0]["label"] for f in frames_of(result)] == ["red", "green", "blue"]
    assert result.fails_with("1 file(s)")


def test_a_source_that_gives_nothing_is_one_line(cli, tmp_path):
    (tmp_path / "bad.mp4").write_text("no video")
    for words, cause in [
        (["--camera", 97], "camera 97"),
        (["/dev/video97"], "does not exist"),
        ([tmp_path / "bad.mp4"], "not a video"),
        ([], "give one source"),
    ]:
        result = cli("watch", *words)
        assert result.fails_with(cause) and result.err.count("\n") == 1


@pytest.fixture
def endless(tmp_path):
    """A device path that gives fresh frames until the test ends."""
    os.mkfifo(path := tmp_path / "camera")

    def feed():
        random = np.random.default_rng(0)
        try:
            with open(path, "wb", buffering=0) as pipe:
                pipe.write(b"YUV4MPEG2 W32 H32 F30:1 Cmono\n")
                while True:
                    pipe.write(b"FRAME\n" + random.bytes(32 * 32))
                    threading.Event().wait(0.005)
        except BrokenPipeError:
            pass

    threading.Thread(target=feed, daemon=True).start()
    return path


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, "closed pipe"])
def test_it_stops_cleanly(endless, how):
    with subprocess.Popen(
        [*WATCH, endless, "--json"], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        while json.loads(process.stdout.readline())["event"] != "frame":
            pass
        if how == "closed pipe":
            process.stdout.close()
        else:
            process.send_signal(how)
            assert json.loads(process.stdout.readlines()[-1])["state"] == "ended"
        assert process.wait(20) == 0
        assert [line for line in process.stderr if not line.startswith("watching")] == []


def test_a_terminal_gets_a_live_display():
    ours, theirs = pty.openpty()
    subprocess.run(
        [*WATCH, CLIP, "--max-frames", "6"],
        stdout=theirs,
        check=True,
        env={**os.environ, "TERM": "xterm"},
    )
    shown = os.read(ours, 100_000).decode()
    assert "\x1b[" in shown
    assert "frame 4  SUSPICIOUS" in shown
    assert "ended: 6 frames, 2 suspicious" in shown


class ScriptedCamera:
    """Gives what the test puts in, and blocks, as a hung driver does, when there is nothing."""

    def __init__(self):
        self.frames = queue.Queue()

    def read(self):
        frame = self.frames.get()
        self.frames.task_done()
        return frame is not None, frame

    def release(self):
        pass


def test_a_hung_frozen_or_unplugged_camera_is_never_called_clean(colour_guard, monkeypatch):
    monkeypatch.setattr(camera, "RECONNECT_SECONDS", 0.01)
    device, pictures = ScriptedCamera(), toys.colour_images(9)[0]
    frames = camera.camera_frames("camera", lambda: device, stall_timeout=0.5)
    stream = events.watch(Runtime(colour_guard), frames, "camera", threading.Event())

    def after(*given):
        for frame in given:
            device.frames.put(frame)
        event = next(stream)
        return event.get("state", event["event"])

    assert [after(pictures[0]), after()] == ["ok", "frame"]
    assert after() == "stalled"
    assert [after(pictures[1]), after()] == ["ok", "frame"]
    assert after(*[pictures[1]] * 5) == "stalled"
    assert after(None) == "lost"
    assert [after(pictures[2]), after()] == ["ok", "frame"]

    for frame in [*pictures[3:8], pictures[7]]:
        device.frames.put(frame)
    device.frames.join()
    newest = next(stream)
    assert (newest["frame"], newest["dropped"]) == (7, 4)
    stream.close()
