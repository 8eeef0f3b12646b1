"""The addresses and file names that people type are understood or refused, whatever they hold. None is opened."""

import contextlib
import random

import pytest
from PIL import Image

from ringnavd import InputError
from ringnavd.cli.client import Client
from ringnavd.links.address import crazyflie_address, mavlink_address
from ringnavd.sources import open_footage
from ringnavd.sources.settings import SourceSettings

SCRAPS = ["", " ", "\n", ":", ",", ".", "-", "@", "#", "?", "[", "]", "%", "0", "²", "٣", "é", "9" * 30]


def mangled(rng, text, scraps):
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(text) + 1)
        text = text[:at] + rng.choice(scraps) + text[at + rng.randint(0, 2) :]
    return text


@pytest.mark.parametrize(
    ("parse", "text"),
    [
        (Client.at, "http://127.0.0.1:8360/#token=" + "a" * 32),
        (crazyflie_address, "radio://0/80/2M/E7E7E7E7E7"),
        (crazyflie_address, "udp://127.0.0.1:19850"),
        (lambda text: mavlink_address(text, 57600), "udpin:127.0.0.1:14550"),
        (lambda text: mavlink_address(text, 57600), "/dev/serial0,115200"),
    ],
)
def test_a_mangled_address_is_read_or_refused(parse, text):
    rng, read = random.Random(text), []
    for _ in range(1000):
        with contextlib.suppress(InputError):
            read.append(parse(mangled(rng, text, [*SCRAPS, "/", "\0", "\udcff", "9" * 5000])))
    assert 0 < len(read) < 1000


def test_mangled_image_names_are_ordered_or_refused(tmp_path):
    rng, counts = random.Random(0), []
    Image.new("L", (32, 32)).save(picture := tmp_path / "picture.png")
    for trial in range(150):
        (folder := tmp_path / str(trial)).mkdir()
        pattern = mangled(rng, "img_N", SCRAPS)
        for stem in {pattern.replace("N", str(number)) for number in (1, 2, 10)} | {mangled(rng, "img_3", SCRAPS)}:
            (folder / f"{stem}.png").hardlink_to(picture)
        with contextlib.suppress(InputError):
            counts.append(len(list(open_footage(folder, SourceSettings(fov_deg=70)).frames())))
    assert 30 < counts.count(3) < 150
