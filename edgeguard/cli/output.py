"""Printing results."""

import json
import os
import shlex
import sys
from typing import Any


def printable(text: str) -> str:
    """`text` with control characters spelled out, so that a name cannot drive the terminal."""
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    )


def say(line: str) -> bool:
    """Print one line. False once nobody reads any more."""
    try:
        print(printable(line), flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # for Python's last flush
        return False
    return True


def say_json(event: dict[str, Any]) -> bool:
    return say(json.dumps(event, allow_nan=False))


def say_next(*words: object) -> None:
    say(f"Next: edgeguard {shlex.join(map(str, words))}")


def describe_verdict(verdict: dict[str, Any]) -> str:
    state = "SUSPICIOUS" if verdict["suspicious"] else "clean     "
    reasons = f": {'; '.join(verdict['reasons'])}" if verdict["reasons"] else ""
    return f"{state}  {verdict['label']} ({verdict['confidence'] or 0:.0%}){reasons}"


def describe_int8(card: dict[str, Any]) -> list[str]:
    if not (cost := card["classifier"].get("int8")):
        return []
    before, after = cost["accuracy_before"], cost["accuracy_after"]
    accuracy = "" if before is None else f"accuracy {before:.2%} before and {after:.2%} after; "
    return [
        f"In 8 bits: {accuracy}the same answer on {cost['agreement']:.2%} of "
        f"{cost['images']:,} held-out images"
    ]


def describe_calibration(card: dict[str, Any]) -> list[str]:
    threshold, found = card["threshold"], card["calibration"]
    if threshold is None:
        return [*describe_int8(card), "Threshold: none; this guard is not calibrated"]
    on = (
        f"gap below {-threshold:.4g} logits"
        if card["guard"] == "gap"
        else f"score above {threshold:.4g}"
    )
    lines = [*describe_int8(card), f"Threshold: {on} ({found['method']})"]
    if "images" not in found:
        return lines
    low, high = found["interval"]
    tracks = (
        f" in {found['recordings']:,} recordings" if found["recordings"] < found["images"] else ""
    )
    lines += [
        f"Set on: {found['images']:,} clean images{tracks} of {found['data']}",
        f"Expected false alarms: {found['expected_false_alarms']:.2%} "
        f"(95% interval {low:.2%} to "
        f"{high:.2%}{', a recording being one sample' if tracks else ''})",
    ]
    if found["confidence"]:
        lines.append(
            f"At most {found['false_alarms']:.2%}, with {found['confidence']:.0%} confidence"
        )
    if tracked := found.get("alerts"):
        rule, (low, high) = card["alerts"], tracked["interval"]
        lines += [
            f"Alerts: {rule['needed']} of an object's last {rule['window']} scores above "
            f"{rule['threshold']:.4g}",
            f"Expected false alerts: {tracked['expected_false_alerts']:.2%} of clean tracks "
            f"(95% interval {low:.2%} to {high:.2%}, from {tracked['tracks']:,})",
        ]
    if found["accuracy"] is not None:
        lines.append(f"Accuracy on those images: {found['accuracy']:.2%}")
    if "detected" in found:
        lines.append(f"Detected: {found['detected']:.1%} of {found['attacks']:,} attacks")
    if found["unreadable"]:
        lines.append(f"Unreadable files, left out: {found['unreadable']:,}")
    return lines
