"""What the long jobs show on a terminal."""

import harness
import pytest
from terminal import start_on_a_terminal


def shown_on_a_terminal(folder, *args):
    process, shown = start_on_a_terminal([*harness.COMMAND, *args], cwd=folder, env=harness.environment(folder))
    with process:
        return "".join(shown)


@pytest.mark.parametrize("args", [["replay", "--out", "out.csv"], ["eval"], ["calibrate"]], ids=lambda args: args[0])
def test_a_bar_counts_the_frames(tmp_path, recording, args):
    assert "/60 [" in shown_on_a_terminal(tmp_path, *args, recording)


def test_no_bar_is_drawn_among_rows(tmp_path, recording):
    shown = shown_on_a_terminal(tmp_path, "replay", recording)
    assert shown.count(",tracking,") == 59
    assert "/60 [" not in shown
