"""Following boxes from frame to frame."""

from collections.abc import Collection
from itertools import count

import numpy as np

from edgeguard.boxes import Boxes, centres, sizes

# A near sign moves further than its own width in a frame, so overlap would lose it.
MAX_JUMP = 1.5
"""From where it was expected, in its own sides."""
MAX_GROWTH = 1.7
VELOCITY_MEMORY = 0.3
PATIENCE_FRAMES = 15


class Tracker:
    """Expects each object to keep its velocity, and pairs the closest first."""

    def __init__(self) -> None:
        self._numbers = count(1)
        self._ids: list[int] = []
        # A row for each track: centre x and y, side, velocity x and y, frames since it was seen.
        self._rows = np.zeros((0, 6))

    def update(self, boxes: Boxes) -> list[int]:
        """A track's number for each box."""
        self._rows[:, 5] += 1
        if (old := np.flatnonzero(self._rows[:, 5] > PATIENCE_FRAMES + 1)).size:
            self.forget({self._ids[row] for row in old})
        with np.errstate(all="ignore"):  # a box that is no box starts a track of its own
            seen = np.zeros((len(boxes), 6))
            seen[:, :2], seen[:, 2] = centres(boxes), np.sqrt(sizes(boxes).prod(axis=1))
            pairs = self._pair(seen)
        paired, before = list(pairs), self._rows[list(pairs.values())]
        velocity = (seen[paired, :2] - before[:, :2]) / before[:, 5:]
        memory = VELOCITY_MEMORY * before[:, 3:5].any(axis=1, keepdims=True)
        seen[paired, 3:5] = memory * before[:, 3:5] + (1 - memory) * velocity
        self._rows[list(pairs.values())] = seen[paired]
        new = {box: next(self._numbers) for box in range(len(boxes)) if box not in pairs}
        ids = [self._ids[pairs[box]] if box in pairs else new[box] for box in range(len(boxes))]
        self._ids += new.values()
        self._rows = np.vstack([self._rows, seen[list(new)]])
        return ids

    def forget(self, ids: Collection[object]) -> None:
        self._rows = self._rows[[track not in ids for track in self._ids]]
        self._ids = [track for track in self._ids if track not in ids]

    def _pair(self, seen: Boxes) -> dict[int, int]:
        rows = self._rows
        expected = rows[:, :2] + rows[:, 3:5] * rows[:, 5:]
        jump = np.hypot(seen[:, :1] - expected[:, 0], seen[:, 1:2] - expected[:, 1]) / rows[:, 2]
        growth = np.abs(np.log(seen[:, 2:3] / rows[:, 2]))
        boxes, tracks = np.nonzero((jump < MAX_JUMP) & (growth < np.log(MAX_GROWTH)))
        order = np.argsort((jump + growth + 0.05 * rows[:, 5])[boxes, tracks], kind="stable")
        pairs: dict[int, int] = {}
        taken = set()
        for box, track in zip(boxes[order].tolist(), tracks[order].tolist(), strict=True):
            if box not in pairs and track not in taken:
                pairs[box] = track
                taken.add(track)
        return pairs
