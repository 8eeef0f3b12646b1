import math

import pytest

from ringnavd.errors import InputError

torch = pytest.importorskip("torch")

from ringnavd.training.training_loop import Schedule, fit, read_checkpoint  # noqa: E402

SCHEDULE = Schedule(steps=60, learning_rate=0.2, reports=6)


def fit_a_line(checkpoint, spoil=lambda step, loss: loss, schedule=SCHEDULE, recipe=None):
    torch.manual_seed(0)
    line = torch.nn.Linear(1, 1)

    def error(x):
        return (line(x) - (2 * x + 1)).square().mean()

    def loss_at(step):
        return spoil(step, error(torch.randn(8, 1)))

    return line, fit(line, loss_at, lambda: error(torch.ones(1, 1)), schedule, checkpoint, recipe)


def test_the_loss_falls_and_both_losses_are_printed(tmp_path, capsys):
    line, reports = fit_a_line(tmp_path / "line.pt")
    assert (line.weight.item(), line.bias.item()) == pytest.approx((2, 1), abs=0.1)
    assert [report.step for report in reports] == [10, 20, 30, 40, 50, 60]
    last = reports[-1]
    assert (
        f"training loss {last.training_loss:.4f}, validation loss {last.validation_loss:.4f}" in capsys.readouterr().out
    )
    assert read_checkpoint(tmp_path / "line.pt")["weights"]["weight"] == line.weight


def test_an_interrupted_run_ends_exactly_where_an_unbroken_one_does(tmp_path):
    def interrupt(step, loss):
        if step == 35:
            raise KeyboardInterrupt
        return loss

    with pytest.raises(KeyboardInterrupt):
        fit_a_line(tmp_path / "broken.pt", interrupt)
    steps = []
    resumed, reports = fit_a_line(tmp_path / "broken.pt", lambda step, loss: steps.append(step) or loss)
    unbroken, expected = fit_a_line(tmp_path / "unbroken.pt")
    assert steps == list(range(30, 60))
    assert (resumed.weight, resumed.bias) == (unbroken.weight, unbroken.bias)
    assert [report[:4] for report in reports] == [report[:4] for report in expected]


def test_a_step_that_is_not_finite_is_skipped_and_counted(tmp_path):
    line, reports = fit_a_line(tmp_path / "line.pt", lambda step, loss: loss * math.nan if step in (3, 4) else loss)
    assert [report.skipped for report in reports] == [2, 0, 0, 0, 0, 0]
    assert line.weight.item() == pytest.approx(2, abs=0.1)


def test_a_run_that_has_diverged_stops(tmp_path):
    with pytest.raises(InputError, match="diverged at step 49"):
        fit_a_line(tmp_path / "line.pt", lambda step, loss: loss * math.inf)


def test_a_checkpoint_of_another_run_is_refused_and_kept(tmp_path):
    fit_a_line(path := tmp_path / "line.pt", recipe={"worlds": 5})
    before = path.read_bytes()
    with pytest.raises(InputError, match="steps 60, not 70; worlds 5, not 6"):
        fit_a_line(path, schedule=Schedule(70, 0.2, reports=6), recipe={"worlds": 6})
    assert path.read_bytes() == before


def test_a_damaged_or_foreign_checkpoint_is_refused(tmp_path):
    fit_a_line(path := tmp_path / "line.pt")
    for content in (b"", b"text", path.read_bytes()[:900]):
        path.write_bytes(content)
        with pytest.raises(InputError, match="cannot be read as a training checkpoint"):
            fit_a_line(path)
    torch.save({"weights": {}}, path)
    with pytest.raises(InputError, match="not a version 1"):
        fit_a_line(path)
    torch.save({"version": 1, "object": tmp_path}, path)  # only a full unpickler would build this
    with pytest.raises(InputError, match="cannot be read"):
        read_checkpoint(path)
