"""Real servers on loopback, and a running `watch` to try against them."""

import json
import shutil
import socket
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request
from contextlib import ExitStack

import pytest

PASSWORD = "s3cr@t-Zq"


def needs(*programs):
    missing = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(bool(missing), reason=f"needs {', '.join(missing)}")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(condition, seconds=40):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def fetch(port, path, **headers):
    request = urllib.request.Request(f"http://127.0.0.1:{port}{path}", headers=headers)
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as answer:
            return answer.status, answer.read()
    except urllib.error.HTTPError as error:
        return error.code, error.read()


class Programs(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder

    def start(self, *words, **streams):
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        process = subprocess.Popen(list(map(str, words)), cwd=self.folder, **quiet | streams)
        self.enter_context(process)
        self.callback(process.kill)
        return process

    def mediamtx(self, port):
        settings = {
            **dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False),
            "rtspAddress": f"127.0.0.1:{port}",
            "rtspTransports": ["tcp"],
            "authInternalUsers": [
                {"user": "any", "permissions": [{"action": "publish"}]},
                {"user": "pilot", "pass": PASSWORD, "permissions": [{"action": "read"}]},
            ],
            "paths": {"road": {}},
        }
        (self.folder / "mediamtx.yml").write_text(json.dumps(settings))
        return self._serving(port, "mediamtx", "mediamtx.yml")

    def camera(self, video, port):
        """Plays `video` to mediamtx for ever, in real time."""
        playing = "-re", "-stream_loop", -1, "-i", video, "-c", "copy", "-f", "rtsp"
        return self.start("ffmpeg", *playing, f"rtsp://127.0.0.1:{port}/road")

    def mosquitto(self, port):
        (self.folder / "broker.conf").write_text(
            f"listener {port} 127.0.0.1\nallow_anonymous true\n"
        )
        return self._serving(port, "mosquitto", "-c", "broker.conf")

    def watch(self, *words):
        command = sys.executable, "-m", "edgeguard", "watch", *words, "--json"
        return Watching(self.start(*command, stdout=subprocess.PIPE, stderr=subprocess.PIPE))

    def _serving(self, port, *words):
        process = self.start(*words)
        eventually(lambda: listening(port))
        return process


class Watching:
    def __init__(self, process):
        self.process, self.events, self._read = process, [], 0
        self._reader = threading.Thread(target=self._gather, daemon=True)
        self._reader.start()

    def _gather(self):
        for line in self.process.stdout:
            self.events.append(json.loads(line))

    def next(self, condition=lambda _: True, **fields):
        """Wait for the next such event."""

        def found():
            while self._read < len(self.events):
                event, self._read = self.events[self._read], self._read + 1
                if all(event.get(key) == fields[key] for key in fields) and condition(event):
                    return event
            assert self.process.poll() is None, self.process.stderr.read()

        return eventually(found)

    def output(self, name, state):
        return self.next(lambda e: e["outputs"][name]["state"] == state, event="status")

    def stop(self):
        """Returns what it logged."""
        self.process.terminate()
        assert self.process.wait(20) == 0
        self._reader.join()
        assert self.events[-1]["state"] == "ended"
        return self.process.stderr.read().decode()
