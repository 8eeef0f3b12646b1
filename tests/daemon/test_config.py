import contextlib
import os
import random
import re
from pathlib import Path

import pytest

from ringnavd import InputError
from ringnavd.cli import options, status
from ringnavd.common.option_files import option_names
from ringnavd.config import Config, load_config

MANUAL = (Path(__file__).parents[2] / "docs" / "configuration.md").read_text()
EXAMPLE = re.search(r"```toml\n(.*?)```", MANUAL, re.DOTALL)[1]


@pytest.fixture
def load(tmp_path):
    def load(content, **overrides):
        (tmp_path / "config.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_config(tmp_path / "config.toml", overrides)

    return load


def test_the_defaults_are_safe():
    config = load_config()
    assert (config.source, config.server.host, config.links.forward) == (None, "127.0.0.1", False)


def test_the_manual_has_a_working_example_and_names_every_option(load):
    assert load(EXAMPLE).mount == (0, 15, 0)
    assert [name for name in option_names(Config) if not re.search(rf"[`\[]{name}[`\].]", MANUAL)] == []


def test_a_file_saved_on_windows_reads_the_same(load):
    assert load("\ufeff" + EXAMPLE.replace("\n", "\r\n")) == load(EXAMPLE)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("fov = 70", "fov is not an option (did you mean fov_deg?)"),
        ("port = 80", "port is not an option (did you mean server.port?)"),
        ("[server]\nprot = 80", "server.prot is not an option (did you mean server.port?)"),
        ("[server]\nfps = 10", "server.fps is not an option (did you mean fps, above the first section?)"),
        ("[links]\nfake_vehicle = true", "links.fake_vehicle is not an option"),
        ("[server]\nport = 70000", "server.port is 70000, but it should be a whole number from 0 to 65535"),
        ('fps = "30"', 'fps is "30", but it should be a number from 0.1 to 1000'),
        ("fps = nan", "fps is NaN"),
        ('drift_correction = "no"', "drift_correction is"),
        ("mount = [0, 0]", "mount is [0, 0], but it should be a list of 3"),
        ("mount = [0, 0, 900]", "mount is [0, 0, 900], but it should be a list of 3, each a number from -360 to 360"),
        ("mount = [0, 0, nan]", "mount is [0, 0, NaN]"),
        ("fps = true", "fps is true"),
        ("data_dir = 3", "data_dir is 3, but it should be text in quotes"),
        ("[ffmpeg]\nframerate = 30", "ffmpeg.framerate is 30, but it should be text in quotes"),
        pytest.param("fps = " + "9" * 400, "fps is 999", id="too great for a float"),
        ("server = 3", "server is 3"),
        ("version = 2", "version is 2"),
        ("source = 2027-01-01", "source is"),
        ('camera = "a.yaml"\nfov_deg = 60', "give only one"),
        ("fps = 0\nloop = 1", "; loop is 1"),
        ("source = sim", "not valid TOML: Invalid value (at line 1"),
        ("fps = 30".encode("utf-16"), "save it as UTF-8"),
        pytest.param("#" * (2 << 20), "over the limit of 64 kB", id="too large"),
        pytest.param("fps = 1\n" + "a." * 30_000 + "a = 1", "100 dots in a line, at line 2", id="one vast key"),
        pytest.param("a = " + "[" * 300 + "]" * 300, "nested too deeply", id="deeper than JSON may be"),
        pytest.param("a = " + "[" * 9000, "not valid TOML", id="too deep"),
        pytest.param("fps = " + "9" * 9000, "not valid TOML", id="too long"),
    ],
)
def test_a_fault_is_named(load, content, message):
    with pytest.raises(InputError, match=rf"config\.toml.*{re.escape(message)}"):
        load(content)


@pytest.mark.parametrize(
    "content",
    ['[ffmpeg]\nkey = "hunter2"\ntimeout = 5', '[[ffmpeg]]\nkey = "hunter2"', 'source = ["rtmp://a/hunter2"]'],
)
def test_a_fault_does_not_quote_a_streams_key(load, content):
    with pytest.raises(InputError, match="should be") as refusal:
        load(content)
    assert "hunter2" not in str(refusal.value)


def test_bytes_on_the_command_line_that_are_not_utf_8_are_named():
    with pytest.raises(InputError, match="source is not UTF-8 text"):
        load_config(None, {"source": os.fsdecode(b"sp\xe4t.mp4")})


def test_a_data_folder_of_ones_own_needs_no_access_to_the_services_config(tmp_path, monkeypatch):
    def config_path(*args):
        return status.command.make_context("status", list(args)).params["config_path"]

    monkeypatch.setattr(options, "SERVICE_CONFIG", tmp_path / "unreadable.toml")
    assert (config_path(), config_path("--data-dir", "mine")) == (options.SERVICE_CONFIG, None)


def test_the_command_line_wins(load):
    config = load('camera = "a.yaml"\nfps = 10\n[server]\nport = 1\nhost = "::"', fov_deg=70, **{"server.port": 2})
    assert (config.camera, config.fov_deg, config.fps) == (None, 70, 10)
    assert (config.server.host, config.server.port) == ("::", 2)


def test_paths_in_the_file_are_relative_to_it(load, tmp_path):
    config = load('source = "a.mp4"\ncamera = "a.yaml"\nmodel = "a.onnx"\ndata_dir = "~/data"')
    paths = [config.source, config.camera, config.model, config.data_dir]
    assert list(map(Path, paths)) == [
        tmp_path / "a.mp4",
        tmp_path / "a.yaml",
        tmp_path / "a.onnx",
        Path.home() / "data",
    ]
    named = load('source = "rtsp://camera/live"\nmodel = "paper"')
    assert (named.source, named.model) == ("rtsp://camera/live", "paper")


def test_a_mangled_file_is_read_or_refused_but_never_crashes(load):
    rng, loaded = random.Random(0), 0
    for _ in range(400):
        at = rng.randrange(len(EXAMPLE))
        piece = rng.choice(["", "\n", '"', "[", "]", "=", ".", "#", "\0", "\\u0000", "-", "e9", "{}", "~"])
        with contextlib.suppress(InputError):
            load(EXAMPLE[:at] + piece + EXAMPLE[at + rng.randint(0, 4) :])
            loaded += 1
    assert 0 < loaded < 400
