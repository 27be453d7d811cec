"""`--serve`: a live page, a health check and Prometheus metrics."""

import ipaddress
import json
import math
import re
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import resources
from typing import Any
from urllib.parse import urlsplit

import cv2
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from edgeguard.errors import EdgeGuardError
from edgeguard.monitor import Event
from edgeguard.progress import log
from edgeguard.watch.drawing import OpenAlerts, annotate
from edgeguard.watch.events import Report, SourceWatch
from edgeguard.watch.output import Sink
from edgeguard.watch.running import Watch

LOOPBACK = "127.0.0.1"
RECENT_ALERTS = 50
WIDEST = 1280
PAGES = {
    "/": ("page.html", "text/html; charset=utf-8"),
    "/page.js": ("page.js", "text/javascript"),
    "/page.css": ("page.css", "text/css"),
}
COUNTERS = {
    "frames": "Frames checked",
    "suspicious": "Frames with a suspicious object",
    "alerts": "Alerts started",
    "dropped": "Frames that came and were not checked",
    "unreadable": "Files that could not be read",
}
GAUGES = {
    "source_up": "1 while fresh frames are being checked",
    "processed_fps": "Frames checked a second",
    "open_alerts": "Alerts that have not ended",
    "latency_seconds": "From the newest frame's arrival to its verdict",
}

Answer = tuple[HTTPStatus, str, bytes]


@dataclass
class _View:
    watch: SourceWatch
    alerts: OpenAlerts = field(default_factory=OpenAlerts)
    newest: tuple[Report, list[Event]] | None = None
    fps: float = 0.0


class Server(Sink[None]):
    """It only keeps the newest of everything. Drawing is done when a browser asks."""

    name = "serve"

    def __init__(self, address: str, watch: Watch, threshold: float, stall_timeout: float) -> None:
        match = re.fullmatch(r"(?:([^:]*):)?(\d{1,5})", address.strip())
        if not match or int(match[2]) >= 2**16:
            raise EdgeGuardError(f"--serve takes PORT or HOST:PORT, not '{address}'")
        self._watch, self._threshold, self._stall_timeout = watch, threshold, stall_timeout
        self._views = {each.source.name: _View(each) for each in watch.sources}
        self._recent: deque[Event] = deque(maxlen=RECENT_ALERTS)
        self._metrics = CollectorRegistry()
        self._metrics.register(self)
        try:
            self._http = _Http((match[1] or LOOPBACK, int(match[2])), _Handler)
        except OSError as error:
            raise EdgeGuardError(
                f"cannot serve on {address}: {error.strerror}; choose another port"
            ) from None
        self._http.sink = self
        threading.Thread(target=self._http.serve_forever, args=[0.25], daemon=True).start()
        log.info("serving on http://%s:%d/", *self._http.server_address[:2])

    def select(self, report: Report) -> None:
        view = self._views[report.source.name]
        alerts = view.alerts.follow(report.events)
        if report.frame:
            view.newest = report, alerts
        for event in report.events:
            if event["event"] == "alert":
                self._recent.appendleft(event)
            view.fps = event.get("fps", view.fps)

    def close(self) -> None:
        self._http.shutdown()
        self._http.server_close()

    def answer(self, path: str) -> Answer:
        if path in PAGES:
            file, kind = PAGES[path]
            return HTTPStatus.OK, kind, resources.files(__package__).joinpath(file).read_bytes()
        if path == "/metrics":
            return HTTPStatus.OK, CONTENT_TYPE_LATEST, generate_latest(self._metrics)
        if path == "/health":
            states = {name: self._state(view) for name, view in self._views.items()}
            well = "ok" in states.values() and set(states.values()) <= {"ok", "ended"}
            status = HTTPStatus.OK if well else HTTPStatus.SERVICE_UNAVAILABLE
            return _json(
                {"ok": well, "sources": states, "outputs": self._watch.output_states()}, status
            )
        if path == "/state":
            return _json(self._overview())
        views = {f"/frame/{number}.jpg": view for number, view in enumerate(self._views.values())}
        if path in views and (newest := self._fresh(views[path])) and (frame := newest[0].frame):
            picture = annotate(frame.image, newest[0].events[0], newest[1], WIDEST)
            jpeg = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 80])[1]
            return HTTPStatus.OK, "image/jpeg", jpeg.tobytes()
        return _json({"error": "no such page, or no fresh frame"}, HTTPStatus.NOT_FOUND)

    def collect(self) -> Iterator[Metric]:
        outputs = self._watch.output_states().items()
        readings = {name: self._readings(view) for name, view in self._views.items()}
        for family, meanings in ((CounterMetricFamily, COUNTERS), (GaugeMetricFamily, GAUGES)):
            for key, meaning in meanings.items():
                values = {name: each[key] for name, each in readings.items()}
                yield _metric(family, key, meaning, "source", values)
        working = {name: output["state"] == "ok" for name, output in outputs}
        yield _metric(GaugeMetricFamily, "output_up", "1 while it works", "output", working)
        lost = {name: output["lost"] for name, output in outputs}
        yield _metric(CounterMetricFamily, "output_lost", "Items that it lost", "output", lost)

    def _readings(self, view: _View) -> dict[str, float]:
        fresh = self._fresh(view)
        return {
            **asdict(view.watch.counters),
            "source_up": bool(fresh),
            "processed_fps": view.fps * bool(fresh),
            "open_alerts": len(view.newest[1]) if view.newest else 0,
            "latency_seconds": fresh[0].events[0]["latency_ms"] / 1000 if fresh else math.nan,
        }

    def _state(self, view: _View) -> str:
        """By the frame's own age too, so that a check which hangs cannot leave it at ok."""
        frame = view.newest and view.newest[0].frame
        old = not frame or time.monotonic() - frame.arrived > self._stall_timeout
        return "stalled" if view.watch.state == "ok" and old else view.watch.state or "waiting"

    def _fresh(self, view: _View) -> tuple[Report, list[Event]] | None:
        return view.newest if self._state(view) == "ok" else None

    def _overview(self) -> dict[str, Any]:
        sources = []
        for name, view in self._views.items():
            newest = self._fresh(view)
            sources.append(
                {
                    "name": name,
                    "state": self._state(view),
                    "fps": view.fps,
                    **asdict(view.watch.counters),
                    "objects": newest[0].events[0]["objects"] if newest else [],
                    "alerted": [alert["track"] for alert in newest[1]] if newest else [],
                }
            )
        return {
            "threshold": self._threshold,
            "sources": sources,
            "alerts": list(self._recent),
            "outputs": self._watch.output_states(),
        }


def _metric(family: Any, name: str, meaning: str, label: str, values: dict[str, Any]) -> Metric:
    metric = family(f"edgeguard_{name}", meaning, labels=[label])
    for key, value in values.items():
        metric.add_metric([key.encode(errors="replace").decode()], float(value))
    return metric


def _json(content: Any, status: HTTPStatus = HTTPStatus.OK) -> Answer:
    return status, "application/json", json.dumps(content).encode()


class _Http(ThreadingHTTPServer):
    sink: Server

    def handle_error(self, *_: Any) -> None:
        """A browser that goes away is no news."""


class _Handler(BaseHTTPRequestHandler):
    server: _Http
    timeout = 10

    def do_GET(self) -> None:
        if self._is_meant_for_us():
            status, kind, body = self.server.sink.answer(urlsplit(self.path).path)
        else:
            status, kind, body = _json({"error": "ask for localhost"}, HTTPStatus.FORBIDDEN)
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-store")
        self.send_header("Cross-Origin-Resource-Policy", "same-origin")
        self.send_header(
            "Content-Security-Policy", "default-src 'self'; img-src 'self' blob: data:"
        )
        self.end_headers()
        self.wfile.write(body)

    def _is_meant_for_us(self) -> bool:
        """A web page can point a name of its own at loopback, to read the camera through it."""
        if not ipaddress.ip_address(self.server.socket.getsockname()[0]).is_loopback:
            return True
        host = urlsplit(f"//{self.headers.get('Host', '')}").hostname or "localhost"
        with suppress(ValueError):
            return bool(ipaddress.ip_address(host))
        return host == "localhost"

    def log_message(self, *_: Any) -> None:
        pass
