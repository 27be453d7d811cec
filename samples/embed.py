"""Guarding a classifier inside your own loop. Needs only the base install.

python samples/embed.py [VIDEO]
"""

import sys
from pathlib import Path

import cv2

import edgeguard

guard = edgeguard.Runtime()  # or Runtime("your-guard.onnx"); it takes BGR, as OpenCV gives
video = cv2.VideoCapture(
    sys.argv[1] if len(sys.argv) > 1 else str(Path(__file__).parent / "clip.mkv")
)

while (frame := video.read()[1]) is not None:
    height, width = frame.shape[:2]
    boxes = [(0, 0, width, height)]  # your own detector's boxes go here
    for verdict in guard.check_boxes(frame, boxes):
        if verdict.suspicious:
            print(f"do not trust '{verdict.label}': {'; '.join(verdict.reasons)}")
        else:
            print(verdict.label)
