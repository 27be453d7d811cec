import subprocess
import sys

import pytest

import toys
from edgeguard import installation

WORKSTATION = ["tensorflow", "keras", "onnx", "scipy"]


def test_check_tells_the_samples_apart(cli):
    clean = cli("check", toys.SAMPLES / "clean", "--json", status=0).events
    attacked = cli("check", toys.SAMPLES / "attacked", "--json", status=1).events
    assert len(clean) == len(attacked) == 4
    for before, after in zip(clean, attacked, strict=True):
        assert before["file"].endswith(before["label"].replace(" ", "-") + ".png")
        assert after["label"] != before["label"]
        assert after["suspicious"] and after["reasons"]
    assert set(clean[0]) == {
        *("event", "file", "label", "class_id", "confidence"),
        *("gap", "score", "suspicious", "reasons"),
    }


def test_check_goes_on_past_an_unreadable_file_but_fails(cli, colour_guard, tmp_path):
    toys.colour_folder(tmp_path, 3)
    (tmp_path / "broken.jpg").write_text("no picture")
    result = cli("check", tmp_path, "--model", colour_guard, "--json")
    assert result.fails_with("broken.jpg")
    assert len(result.events) == 3


def test_a_file_name_cannot_drive_the_terminal(cli, colour_guard, tmp_path):
    toys.save_image(tmp_path / "\x1b[2J[red]a\nb.png", toys.colour_images(1)[0][0])
    out = cli("check", tmp_path, "--model", colour_guard, status=0).out
    assert "\\x1b[2J[red]a\\nb.png" in out


def test_info_shows_the_card_and_the_self_test(cli):
    assert "Self-test: passed" in cli("info", status=0).out
    (event,) = cli("info", "aerial", "--json", status=0).events
    assert len(event["card"]["labels"]) == 21
    assert event["self_test"]


def test_two_runtimes_are_named_with_the_cure(tmp_path, monkeypatch):
    assert installation.clashes() == []
    for name in ("onnxruntime", "onnxruntime_gpu"):
        (folder := tmp_path / f"{name}-1.0.dist-info").mkdir()
        (folder / "METADATA").write_text(f"Name: {name}\nVersion: 1.0\n")
    monkeypatch.syspath_prepend(tmp_path)
    (clash,) = installation.clashes()
    assert "pip uninstall -y onnxruntime-gpu onnxruntime && pip install onnxruntime-gpu" in clash


@pytest.mark.parametrize(
    ("words", "extra"),
    [
        (["train", "mnist", "-o", "m.keras"], "[train]"),
        (["attack", "road-signs", "gtsrb", "-o", "set"], "[train]"),
        (["evaluate", "road-signs", "gtsrb", "-o", "report"], "[train]"),
        (["export", "road-signs", "-o", "g.onnx"], "[export]"),
        (["calibrate", "road-signs", "gtsrb", "-o", "g.onnx"], "[export]"),
    ],
)
def test_a_missing_extra_is_one_line(cli_without, words, extra):
    result = cli_without(WORKSTATION, *words)
    assert result.fails_with(extra, "pip install")
    assert result.err.count("\n") == 1


@pytest.mark.parametrize(
    "words", [["chekc"], ["check"], ["check", "a.png", "--nonsense"], ["watch", "--camera", "x"]]
)
def test_a_mistyped_command_is_one_line(cli, words):
    assert cli(*words).fails_with("--help")


def test_the_embedding_sample_runs():
    out = subprocess.check_output([sys.executable, toys.SAMPLES / "embed.py"], text=True)
    assert out.count("do not trust") == 8
