import contextlib
import random
import re

import pytest
from sources.films import assert_same_pictures

from ringnavd import InputError
from ringnavd.sources import open_footage
from ringnavd.sources.recording import read_truth
from ringnavd.sources.settings import SourceSettings
from ringnavd.sources.table import MAX_FILE_BYTES

SAVED_FORMS = {
    "byte order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "no last newline": str.rstrip,
    "tabs": lambda text: text.replace(",", "\t"),
    "semicolons and decimal commas": lambda text: re.sub(r"(\d)\.(\d)", r"\1,\2", text.replace(",", ";")),
    "spaces": lambda text: text.replace(",", " , "),
    "quotes": lambda text: re.sub(r"[^,\n]+", r'"\g<0>"', text),
    "capitals in the header": lambda text: text[: text.index("\n")].upper() + text[text.index("\n") :],
    "title": lambda text: "Flight 3, the hall\n\n" + text,
    "commented header": lambda text: "# " + text,
    "comments": lambda text: text.replace("\n", "\n# Checked, twice\n"),
    "empty rows": lambda text: text.replace("\n", "\n\n,,,\n"),
    "trailing commas": lambda text: text.replace("\n", ",\n"),
    "an index column": lambda text: "".join(f"{n or ''},{line}\n" for n, line in enumerate(text.splitlines())),
    "backslashes": lambda text: text.replace("/", "\\"),
}


def opened(folder):
    return open_footage(folder, SourceSettings())


def edit(path, change):
    path.write_bytes(change(path.read_text()).encode())


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_tables_as_people_save_them_read_the_same(copy, form):
    entries, truth = list(opened(copy).entries()), [part.tolist() for part in read_truth(copy / "truth.csv")]
    edit(copy / "frames.csv", SAVED_FORMS[form])
    edit(copy / "truth.csv", SAVED_FORMS[form])
    assert list(opened(copy).entries()) == entries
    assert [part.tolist() for part in read_truth(copy / "truth.csv")] == truth


@pytest.mark.parametrize(
    ("rows", "t", "yaw_deg"),
    [
        ("0,170 0.1,-170", 0.05, 180),
        ("0,10 0.1,350 0.2,330", 0.15, -20),
        ("0,0 10,360", 5, 180),
        ("0,0 10,270", 5, 135),
        ("0,130 1,150 2,170 3,-170", 2.5, 180),
        ("0,0 1,10 2,20 20,300", 11, 160),
    ],
    ids=["wrapped at 180", "wrapped at 360", "a slow full turn", "a slow turn", "wrapped at 1 Hz", "a turn in a gap"],
)
def test_the_truth_is_not_interpolated_back_round_the_circle(copy, rows, t, yaw_deg):
    (copy / "truth.csv").write_text("\n".join(["t,yaw_deg", *rows.split()]))
    assert opened(copy).truth()(t) == pytest.approx(yaw_deg)


@pytest.mark.parametrize(("pitch", "roll"), [("", ""), ("nan", "nan"), ("NaN", "3"), ("3", ""), ("#N/A", "NA")])
def test_tilt_may_be_unknown_in_some_rows(copy, pitch, roll):
    rows = f"file,pitch_deg,t,roll_deg\nframes/000000.png,2,0,1\nframes/000001.png,{pitch},0.5,{roll}\n"
    (copy / "frames.csv").write_text(rows)
    assert [(frame.t, frame.tilt) for frame in opened(copy).frames()] == [(0, (1, 2)), (0.5, None)]


def test_nothing_is_made_up_in_a_hole_in_the_truth(copy):
    (copy / "truth.csv").write_text("t,yaw_deg\n0,170\n0.1,174\n0.1,175\n0.2,nan\n0.3,\n0.4,-174\n0.5,-170\n")
    yaws_deg = [opened(copy).truth()(t) for t in (0.05, 0.1, 0.15, 0.3, 0.35, 0.4, 0.45, 0.6)]
    assert yaws_deg == [pytest.approx(172), 174, None, None, None, 186, pytest.approx(188), None]


def test_a_repeated_time_leaves_that_frame_out_with_a_note(copy, originals):
    rows = [f"{t},frames/{index:06}.png" for index, t in enumerate([0, 0.1, 0.1, 0.2, 0.2])]
    (copy / "frames.csv").write_text("\n".join(["t,file", *rows]))
    notes = []
    assert_same_pictures(list(opened(copy).frames(note=notes.append)), [originals[index] for index in (0, 1, 3)])
    assert "at 0.100 s" in notes[0] and "2 frames in all" in notes[1]


def test_many_missing_first_frames_can_be_skipped_and_are_not_all_named(copy, originals):
    rows = [f"{index / 30},frames/{index - 100:06}.png" for index in range(103)]
    (copy / "frames.csv").write_text("\n".join(["t,file", *rows]))
    with pytest.raises(InputError, match=r"No such file.*--skip-bad-frames"):
        list(opened(copy).frames())
    skipped = []
    assert_same_pictures(list(opened(copy).frames(skip=skipped.append)), originals[:3])
    assert skipped[10:] == ["left out the next 90 frames too"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("0.01,frames/000002.png,0,0", "line 4: time must increase, but t is 0.01 after 0.1"),
        ("nan,frames/000002.png,0,0", "line 4: t is 'nan'"),
        ("0.2,frames/000002.png,inf,0", "line 4: roll_deg is 'inf'"),
        ("0.2,frames/000002.png,1e300,0", "line 4: .* are not degrees"),
        ("1e999,frames/000002.png,0,0", "line 4: t is '1e999'"),
        ("#VALUE!,frames/000002.png,0,0", "line 4: t is '#VALUE!'"),
        ("00:00:01,frames/000002.png,0,0", "line 4: t is '00:00:01'"),
        ("0,2,frames/000002.png,0,0", "line 4: there are 5 values for 4 columns"),
        ("0.2", "line 4: it names no file"),
        ('0.2,"frames/000002.png,0,0', "not valid CSV"),
    ],
)
def test_a_bad_row_is_named_before_any_work(copy, row, message):
    (copy / "frames.csv").write_text(f"t,file,roll_deg,pitch_deg\n0,frames/000000.png,0,0\n0.1,b.png,0,0\n{row}\n")
    with pytest.raises(InputError, match=message):
        opened(copy)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "header that names the columns t and file"),
        (b"t,file\n", "no rows"),
        (b"t,file,t\n0,a,1\n", "two columns named t"),
        ("t,file\n0,a\n".encode("utf-16"), "UTF-8"),
        (b"t,file\n0,frames/000000.png\n33,frames/000001.png\n", "t must be in seconds"),
        (b"t,file\n" + b"0,frames/000000.png\n" * 9, "8 of its 9 times repeat"),
        (b"t,file,roll_deg\n0,frames/000000.png,3\n", "give both roll_deg and pitch_deg"),
        (b"t,file\n0,absent.png\n", "absent.png: No such file"),
    ],
)
def test_a_bad_table_is_named(copy, content, message):
    (copy / "frames.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        opened(copy)


def test_a_table_over_the_limit_is_refused_unread(copy):
    with (copy / "frames.csv").open("ab") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="over the limit of 256 MB"):
        opened(copy)


def test_tilt_under_other_names_is_not_dropped_in_silence(copy):
    edit(copy / "frames.csv", lambda text: text.replace("_deg", ""))
    assert "not using roll or pitch" in opened(copy).notes[0]


def test_the_mount_is_the_users_else_the_recordings(copy):
    assert opened(copy).mount == (0, 0, 0)
    (copy / "recording.toml").write_text('\ufeffmount = [180, 10.5, 0]\r\npilot = "anything else is allowed"\r\n')
    assert opened(copy).mount == (180, 10.5, 0)
    assert open_footage(copy, SourceSettings(mount=(0, 0, 0))).mount == (0, 0, 0)


@pytest.mark.parametrize(
    ("text", "message"), [("format_version = 2", "upgrade"), ("mount = [0, 0]", "mount"), ("mount =", "not valid TOML")]
)
def test_a_bad_manifest_is_named(copy, text, message):
    (copy / "recording.toml").write_text(text)
    with pytest.raises(InputError, match=f"recording.toml.*{message}"):
        opened(copy)


@pytest.mark.parametrize("name", ["frames.csv", "truth.csv", "camera.yaml", "recording.toml", "frames/000001.png"])
def test_a_mangled_file_is_read_or_refused_but_never_crashes(copy, name):
    edit(copy / "frames.csv", lambda text: "\n".join(text.splitlines()[:3]))
    (copy / "recording.toml").write_text("format_version = 1\nmount = [0, 20.5, 0]\n")
    rng, clean, refused = random.Random(name), (copy / name).read_bytes(), 0
    for _ in range(150):
        content = bytearray(clean)
        for _ in range(rng.randint(1, 4)):
            at = rng.randrange(min(len(content), 400))
            content[at : at + rng.randint(0, 3)] = rng.choices(b'\0\xff\n\r",;:-.e9[]{}#&*', k=rng.randint(0, 3))
        (copy / name).write_bytes(content)
        refused += 1
        with contextlib.suppress(InputError):
            footage = opened(copy)
            footage.truth()
            times = [frame.t for frame in footage.frames()]
            assert times == sorted(set(times))
            refused -= 1
    assert refused > 30
