import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeguard.redaction import redact, scrub

SECRET = "Zq"
AROUND = st.text(string.punctuation + " ab", max_size=6)
PLACES = [
    "rtsp://admin:{}@10.0.0.1:554/live",
    "admin:{}@10.0.0.1/live",
    "http://10.0.0.1/video.cgi?user=admin&pwd={}",
    "rtsp://10.0.0.1/user=admin_password={}_channel=1",
]


@given(st.sampled_from(PLACES), AROUND, AROUND)
def test_no_part_of_any_password_is_left(place, before, after):
    address = place.format(f"{SECRET}{before}{SECRET}{after}{SECRET}")
    assert SECRET not in redact(address)
    assert SECRET not in scrub(f"cannot open ({address}) today", ["watch", address])


def test_the_rest_stays_readable():
    assert redact("rtsp://admin:pw@10.0.0.1:554/live") == "rtsp://10.0.0.1:554/live"
    assert scrub("frame 3: /data/a@2x.png is dark") == "frame 3: /data/a@2x.png is dark"


@pytest.mark.parametrize(
    "words",
    [
        ["check", "{}"],
        ["info", "road-signs", "{}"],
        ["watch", "0", "--model={}"],
        ["watch", "--camera", "{}"],
        ["watch", "{}", "--mqtt", "{}"],
        ["{}"],
    ],
)
def test_an_address_in_the_wrong_place_is_not_repeated(cli, words):
    result = cli(*(word.format("rtsp://admin:Zq Zq/#Zq@127.0.0.1:1/x") for word in words), status=2)
    assert SECRET not in result.out + result.err
