"""Setting the threshold for alerts, on whole clean tracks."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeguard.alerts import AlertRule, Evidence
from edgeguard.data.dataset import Picture
from edgeguard.errors import DataError
from edgeguard_export import rates

FALSE_ALERTS = 0.01
LONGEST_TRACK = 150
"""Frames. An object that stays in view for longer counts as one track after another."""


def track_peaks(pictures: Sequence[Picture], scores: NDArray[Any], rule: AlertRule) -> NDArray[Any]:
    """For each track, the highest threshold at which it would raise an alert."""
    tracks: dict[str, list[float]] = defaultdict(list)
    for picture, score in zip(pictures, scores.tolist(), strict=True):
        tracks[picture.track or picture.group].append(score)
    # Where the data has no tracks, a picture stands for an object that is seen unchanging.
    long_enough = [track for track in tracks.values() if len(track) >= rule.needed]
    if 2 * sum(map(len, long_enough)) < len(pictures):
        long_enough += [[min(t)] * rule.needed for t in tracks.values() if len(t) < rule.needed]
    peaks = []
    for track in long_enough:
        levels = list(map(Evidence(rule).add, track))
        peaks += [
            part.max() for part in np.array_split(levels, math.ceil(len(track) / LONGEST_TRACK))
        ]
    return np.array(peaks)


def calibrate_alerts(
    pictures: Sequence[Picture], scores: NDArray[Any], floor: float, asked: float | None
) -> tuple[AlertRule, dict[str, Any]]:
    """Split conformal, a track being one sample. Too few for the usual rate give the best they can.

    `floor` is the guard's threshold: frames that are not suspicious never raise an alert.
    """
    peaks = track_peaks(pictures, scores, AlertRule())
    if asked and len(peaks) < rates.samples_needed(asked):
        raise DataError(
            f"{100 * asked:g}% false alerts needs {rates.samples_needed(asked):,} tracks set aside "
            f"for the threshold, and there are {len(peaks):,}; add more, or raise --false-alerts"
        )
    rate = asked or max(FALSE_ALERTS, 1 / (len(peaks) + 1))
    finite = np.where(np.isfinite(peaks), peaks, floor)  # infinity alerts whatever is chosen
    threshold = max(floor, rates.conformal_threshold(finite, rate, None, len(peaks)))
    raised = int((peaks > np.float32(threshold)).sum())
    return AlertRule(threshold), {
        "tracks": len(peaks),
        "expected_false_alerts": (raised + 1) / (len(peaks) + 1),
        "interval": rates.interval(raised / len(peaks), len(peaks)),
    }
