import numpy as np
import pytest

import toys
from edgeguard import Runtime
from edgeguard.alerts import AlertRule
from edgeguard.data.dataset import Picture
from edgeguard_export.alerting import calibrate_alerts, track_peaks


def tracks(random, count, frames=20):
    """Frames of one track are much alike."""
    scores = random.normal(0, 1, (count, 1)) + random.normal(0, 0.4, (count, frames))
    return [
        Picture(str(n), None, recording=str(n // frames)) for n in range(scores.size)
    ], scores.ravel()


def test_the_share_of_new_tracks_with_an_alert_is_the_one_asked():
    random = np.random.default_rng(0)
    fresh = track_peaks(*tracks(random, 3000), AlertRule())
    rules = [calibrate_alerts(*tracks(random, 59), -9, 0.05)[0] for _ in range(60)]
    assert np.mean([np.mean(fresh > rule.threshold) for rule in rules]) == pytest.approx(
        0.05, abs=0.012
    )


def test_a_long_recording_counts_as_many_tracks_and_too_few_are_owned_up_to():
    pictures, scores = tracks(np.random.default_rng(0), 1, frames=1500)
    rule, found = calibrate_alerts(pictures, scores, -9, None)
    assert (found["tracks"], found["expected_false_alerts"]) == (10, 1 / 11)
    assert calibrate_alerts(pictures, scores, 9, None)[0].threshold == 9 > rule.threshold


def test_footage_fits_the_threshold_to_what_the_locator_finds(cli, tmp_path):
    drive, out = toys.SAMPLES / "drive.mp4", tmp_path / "mine.onnx"
    words = "calibrate", "road-signs", drive, "-o", out, "--false-alarms", 0.05
    assert cli(*words, "--false-alerts", "1%").fails_with("99 tracks")
    assert cli(*words, "--roi", "0,0,200,200").fails_with("finds nothing")
    cli(*words, status=0)
    card = Runtime(out).card
    assert (card.locator, card.guard, card.calibration["recordings"]) == ("signs", "full", 3)
    assert card.calibration["picture_size"][0] < 100 and card.threshold != Runtime().card.threshold


def test_tiles_of_one_video_calibrate_a_users_model(cli, colour_model, tmp_path):
    images = toys.colour_images(240, side=16)[0].reshape(40, 2, 3, 16, 16, 3)
    video = toys.save_video(
        tmp_path / "v.mkv", [np.vstack(list(map(np.hstack, f))) for f in images]
    )
    words = video, "-o", tmp_path / "g.onnx", "--guard", "gap", "--grid", "3x2"
    assert "--grid 3x2" in cli("calibrate", colour_model, *words, status=0).out
    found = Runtime(tmp_path / "g.onnx").card.calibration
    assert (found["images"], found["alerts"]["tracks"], found["picture_size"]) == (240, 6, [16, 16])
    events = cli("watch", video, "--model", tmp_path / "g.onnx", "--tiles", "--json").events
    assert len(events[1]["objects"]) == 6
