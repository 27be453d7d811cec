"""`watch` left running. Needs Linux, ffmpeg and mediamtx, which it starts on loopback.

python benchmarks/endurance.py stream GTSDB_FOLDER   a minute of 1080p H.264 at 30 frames a second
python benchmarks/endurance.py idle GTSDB_FOLDER     the CPU time between frames, at one a second
python benchmarks/endurance.py memory                100,000 frames, with evidence and the page on
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parent.parent
sys.path.append(str(ROOT / "tests"))
from servers import PASSWORD, Programs, Watching, free_port  # noqa: E402


def megabytes(process: subprocess.Popen, field: str) -> float:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split(f"{field}:")[1].split()[0]) * 1024 / 1e6


def cpu_seconds(process: subprocess.Popen) -> float:
    fields = Path(f"/proc/{process.pid}/stat").read_text().split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def ffmpeg(*words: object) -> None:
    subprocess.run(["ffmpeg", "-v", "error", "-y", *map(str, words)], check=True)


def watching(programs: Programs, rate: int) -> Watching:
    """Real scenes that drift sideways, a second each, at 8 Mbit/s for 30 frames a second."""
    scenes = min(Path(sys.argv[2]).glob("00600.*")).with_stem("%05d")
    drift = f"fps={rate},scale=2048:1200,crop=1920:1080:4*mod(n\\,30):60"
    video, port = programs.folder / "road.mp4", free_port()
    reading = "-framerate", 1, "-start_number", 600, "-i", scenes, "-t", 20, "-vf", drift
    encoding = (
        f"-c:v libx264 -preset veryfast -b:v {8000 * rate // 30}k -g 30 -bf 0 -pix_fmt yuv420p"
    )
    ffmpeg(*reading, *encoding.split(), video)
    programs.mediamtx(port)
    programs.camera(video, port)
    watch = programs.watch(f"rtsp://pilot:{PASSWORD}@127.0.0.1:{port}/road")
    watch.next(event="frame")
    return watch


def stream(programs: Programs) -> None:
    watch = watching(programs, 30)
    started, used = time.monotonic(), cpu_seconds(watch.process)
    while len(seen := [e for e in watch.events if e["event"] == "frame"]) < 1800:
        time.sleep(1)
    seconds, used = time.monotonic() - started, cpu_seconds(watch.process) - used
    dropped, latency = sum(e["dropped"] for e in seen), [e["latency_ms"] for e in seen]
    print(
        f"{len(seen):,} frames in {seconds:.0f} s, {dropped / (dropped + len(seen)):.2%} dropped; "
        f"latency {np.median(latency):.0f} ms (99%: {np.percentile(latency, 99):.0f}); "
        f"{used / seconds:.1%} of one core, {1000 * used / len(seen):.0f} ms a frame; "
        f"at most {megabytes(watch.process, 'VmHWM'):.0f} MB"
    )


def idle(programs: Programs) -> None:
    watch, used, gaps, gap = watching(programs, 1), 0.0, 30, 0.6
    for _ in range(gaps):
        watch.next(lambda event: time.time() - event["time"] < 0.1, event="frame")
        before = cpu_seconds(watch.process)
        time.sleep(gap)
        used += cpu_seconds(watch.process) - before
    print(f"Between frames: {used / (gaps * gap):.2%} of one core")


def memory(programs: Programs) -> None:
    once, video = programs.folder / "once.mp4", programs.folder / "long.mp4"
    ffmpeg("-i", ROOT / "samples/drive.mp4", "-vf", "crop=400:240:560:80", "-c:v", "libx264", once)
    ffmpeg("-stream_loop", 480, "-i", once, "-c", "copy", video)
    outputs = "--save-flagged", "flagged", "--save-cap", "20MB", "--serve", free_port(), "--json"
    watch = programs.start(
        sys.executable, "-m", "edgeguard", "watch", video, *outputs, stdout=subprocess.PIPE
    )
    alerts = 0
    for event in map(json.loads, watch.stdout):
        alerts += event.get("state") == "start"
        if event["event"] == "frame" and event["frame"] in (10_000, 100_000):
            # Its own memory. The system drops idle pages of libraries whenever it likes.
            size = megabytes(watch, "RssAnon") + megabytes(watch, "VmSwap")
            print(f"Frame {event['frame']:,}: {size:.1f} MB, after {alerts} alerts")


with tempfile.TemporaryDirectory() as scratch, Programs(Path(scratch)) as running:
    {"stream": stream, "idle": idle, "memory": memory}[sys.argv[1]](running)
