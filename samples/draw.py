"""Draw the sample signs, attack them, and write the pictures and the clip. Needs [train].

python samples/draw.py
"""

from pathlib import Path

import cv2
import numpy as np

import edgeguard
from edgeguard.resize import Pixels
from edgeguard_export.conversion import open_classifier
from edgeguard_train.attacks import Settings, Task, Victim, attack

HERE = Path(__file__).parent
CANVAS, SIDE = 768, 96
CENTRE, RADIUS = CANVAS // 2, 290
RED, WHITE, BLACK = (175, 45, 45), (205, 205, 200), (35, 35, 40)
BLUE, YELLOW = (35, 80, 175), (215, 170, 45)
FRAMES_EACH = 8
ATTACKED_FRAMES = (4, 5)


def polygon(
    canvas: Pixels, corners: int, radius: float, turn: float, colour: tuple[int, ...], lift: int = 0
) -> None:
    angles = np.radians(turn + np.arange(corners) * 360 / corners)
    points = CENTRE + radius * np.column_stack([np.sin(angles), -np.cos(angles)]) - (0, lift)
    cv2.fillConvexPoly(canvas, points.astype(np.int32), colour)


def give_way(canvas: Pixels) -> None:
    for radius, colour in ((1.26, WHITE), (1.2, RED), (0.76, WHITE)):
        polygon(canvas, 3, radius * RADIUS, 180, colour, lift=85)


def priority_road(canvas: Pixels) -> None:
    for radius, colour in ((1.04, BLACK), (1.02, WHITE), (0.62, BLACK), (0.6, YELLOW)):
        polygon(canvas, 4, radius * RADIUS, 0, colour)


def disc(canvas: Pixels, colour: tuple[int, ...]) -> None:
    cv2.circle(canvas, (CENTRE, CENTRE), RADIUS, WHITE, -1)
    cv2.circle(canvas, (CENTRE, CENTRE), RADIUS - 10, colour, -1)


def no_entry(canvas: Pixels) -> None:
    disc(canvas, RED)
    cv2.rectangle(canvas, (CENTRE - 235, CENTRE - 48), (CENTRE + 235, CENTRE + 48), WHITE, -1)


def ahead_only(canvas: Pixels) -> None:
    disc(canvas, BLUE)
    outline = [(0, -245), (115, -110), (115, -15), (40, -100), (40, 235)]
    outline += [(-x, y) for x, y in reversed(outline)]
    cv2.fillPoly(canvas, [CENTRE + np.array(outline, np.int32)], WHITE)


SIGNS = {
    "give way": give_way,
    "priority road": priority_road,
    "no entry": no_entry,
    "ahead only": ahead_only,
}


def approach(label: str, random: np.random.Generator) -> list[Pixels]:
    """A few frames of one sign, as a locator would crop them."""
    foliage = random.uniform(45, 130, (6, 6, 1)) * random.uniform(0.85, 1.1, (6, 6, 3))
    canvas = cv2.resize(foliage, (CANVAS, CANVAS), interpolation=cv2.INTER_CUBIC).astype(np.uint8)
    cv2.rectangle(canvas, (CENTRE - 22, CENTRE), (CENTRE + 22, CANVAS), (120, 122, 125), -1)
    SIGNS[label](canvas)
    frames = []
    for zoom in np.linspace(0.96, 1.04, FRAMES_EACH):
        matrix = cv2.getRotationMatrix2D((CENTRE, CENTRE), random.uniform(-2, 2), zoom)
        moved = cv2.warpAffine(canvas, matrix, (CANVAS, CANVAS), borderMode=cv2.BORDER_REFLECT)
        frames.append(
            cv2.GaussianBlur(
                cv2.resize(moved, (SIDE, SIDE), interpolation=cv2.INTER_AREA), (0, 0), 1
            )
        )
    return frames


def tamper(frame: Pixels, label: str, victim: Victim) -> Pixels:
    """Attack the frame at the model's size, and enlarge the change."""
    card = victim.classifier.card
    small = card.input.prepare(frame)[None]
    task = Task(small, np.array([card.labels.index(label)]), kappa=8)
    change = attack(victim, task, Settings("cw"), np.random.default_rng(0)).images[0] - small[
        0
    ].astype(int)
    factor = SIDE // card.input.height
    return (
        (frame + change.repeat(factor, axis=0).repeat(factor, axis=1)).clip(0, 255).astype(np.uint8)
    )


def main() -> None:
    victim, guard = Victim(open_classifier("road-signs")), edgeguard.Runtime(color="rgb")
    random = np.random.default_rng(0)
    # FFV1 is lossless: compression would wipe out a change this faint.
    clip = cv2.VideoWriter(
        str(HERE / "clip.mkv"), cv2.VideoWriter.fourcc(*"FFV1"), 10, (SIDE, SIDE)
    )
    for label in SIGNS:
        frames = approach(label, random)
        for index in ATTACKED_FRAMES:
            frames[index] = tamper(frames[index], label, victim)
        for frame in frames:
            clip.write(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))
        for kind, index in (("clean", 0), ("attacked", ATTACKED_FRAMES[0])):
            (HERE / kind).mkdir(exist_ok=True)
            cv2.imwrite(
                str(HERE / kind / f"{label.replace(' ', '-')}.png"), frames[index][..., ::-1]
            )
            print(label, kind, guard.check(frames[index]))
    clip.release()


if __name__ == "__main__":
    main()
