"""The training loop that every model shares. It is seeded, and carries on from its checkpoint after an interruption."""

import math
import os
import pickle
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from tqdm import tqdm

from ringnavd.errors import InputError

CHECKPOINT_VERSION = 1
MAX_SKIPPED_IN_A_ROW = 50

Settings = Mapping[str, str | int | float]


@dataclass(frozen=True)
class Schedule:
    steps: int
    learning_rate: float  # the peak, between a linear warm-up and a cosine decay
    seed: int = 0
    warm_up_share: float = 0.03
    last_rate_share: float = 0.01
    weight_decay: float = 0.0
    max_gradient_norm: float = 1.0
    reports: int = 20  # each one validates, prints a line and saves the checkpoint

    def rate_at(self, step: int) -> float:
        warmed = min(1.0, (step + 1) / (self.warm_up_share * self.steps + 1))
        left = (1 + math.cos(math.pi * step / self.steps)) / 2
        return self.learning_rate * warmed * (self.last_rate_share + (1 - self.last_rate_share) * left)


class Report(NamedTuple):
    step: int
    training_loss: float  # the mean since the previous report
    validation_loss: float
    skipped: int  # steps since the previous report whose loss or gradient was not finite
    cpu_s: float  # since step 0, over all runs


def fit(
    module: nn.Module,
    loss_at: Callable[[int], Tensor],
    validation_loss: Callable[[], Tensor | float],
    schedule: Schedule,
    checkpoint: Path,
    recipe: Settings | None = None,
) -> list[Report]:
    """Train `module` in place, and leave it in evaluation mode.

    `loss_at(step)` must choose its batch from the step alone, so that a resumed run equals an unbroken one; PyTorch's
    own generator is seeded anew for each step. `recipe` names whatever else decides the result, such as the amount of
    data. A checkpoint from another recipe or schedule is refused and left as it is.
    """
    settings = {**asdict(schedule), **(recipe or {})}
    optimiser = torch.optim.AdamW(
        module.parameters(), betas=(0.9, 0.98), weight_decay=schedule.weight_decay, fused=True
    )
    reports = _resume(checkpoint, settings, module, optimiser) if checkpoint.exists() else []
    done, cpu_s = (reports[-1].step, reports[-1].cpu_s) if reports else (0, 0.0)
    started_s = time.process_time() - cpu_s
    stops = sorted({math.ceil(schedule.steps * (index + 1) / schedule.reports) for index in range(schedule.reports)})
    skipped_in_a_row = 0
    with tqdm(desc=checkpoint.stem, initial=done, total=schedule.steps, unit="step", disable=None) as progress:
        for stop in stops[len(reports) :]:
            module.train()
            losses = []
            for step in range(done, stop):
                torch.default_generator.manual_seed(hash((schedule.seed, step)))
                loss = loss_at(step)
                if _descend(module, optimiser, loss, schedule, step):
                    losses.append(loss.item())
                    skipped_in_a_row = 0
                elif (skipped_in_a_row := skipped_in_a_row + 1) == MAX_SKIPPED_IN_A_ROW:
                    raise InputError(f"training diverged at step {step}: no loss is finite any more. Try another seed")
                progress.update()
            module.eval()
            with torch.no_grad():
                validation = float(validation_loss())
            training = sum(losses) / len(losses) if losses else math.nan
            reports.append(
                Report(stop, training, validation, stop - done - len(losses), time.process_time() - started_s)
            )
            done = stop
            _save(checkpoint, settings, module, optimiser, reports)
            progress.write(_line(checkpoint.stem, reports[-1]))
    module.eval()
    return reports


def refuse_to_replace(outputs: Iterable[Path], carrying_on: bool) -> None:
    """Only a run that carries on from its own checkpoint may write over a model."""
    if not carrying_on and (path := next(filter(Path.exists, outputs), None)):
        raise InputError(f"{path} exists, and is not from a run that can be carried on: give another --out")


def read_checkpoint(path: Path) -> dict[str, Any]:
    """Its `weights`, `optimiser`, `step`, `settings` and `reports`. Nothing in the file is executed."""
    try:
        saved = torch.load(path, weights_only=True)
    except (OSError, RuntimeError, EOFError, LookupError, ValueError, pickle.UnpicklingError):
        raise InputError(f"{path} cannot be read as a training checkpoint: move it away to start afresh") from None
    if not isinstance(saved, dict) or saved.get("version") != CHECKPOINT_VERSION:
        raise InputError(f"{path} is not a version {CHECKPOINT_VERSION} training checkpoint of ringnavd")
    return saved


def _descend(module: nn.Module, optimiser: torch.optim.Optimizer, loss: Tensor, schedule: Schedule, step: int) -> bool:
    optimiser.zero_grad()
    torch.autograd.backward(loss)
    norm = nn.utils.clip_grad_norm_(module.parameters(), schedule.max_gradient_norm)
    if not (loss.isfinite() and norm.isfinite()):
        return False
    optimiser.param_groups[0]["lr"] = schedule.rate_at(step)
    optimiser.step()
    return True


def _resume(path: Path, settings: dict[str, Any], module: nn.Module, optimiser: torch.optim.Optimizer) -> list[Report]:
    saved = read_checkpoint(path)
    before = settings | saved["settings"]
    changes = [f"{key} {before[key]}, not {value}" for key, value in settings.items() if before[key] != value]
    if changes:
        raise InputError(f"{path} is from a run with {'; '.join(changes)}. Repeat its settings, or give another --out")
    module.load_state_dict(saved["weights"])
    optimiser.load_state_dict(saved["optimiser"])
    tqdm.write(f"{path.stem}: carrying on from step {saved['step']}")
    return [Report(**report) for report in saved["reports"]]


def _save(
    path: Path, settings: dict[str, Any], module: nn.Module, optimiser: torch.optim.Optimizer, reports: list[Report]
) -> None:
    saved = {
        "version": CHECKPOINT_VERSION,
        "settings": settings,
        "step": reports[-1].step,
        "weights": module.state_dict(),
        "optimiser": optimiser.state_dict(),
        "reports": [report._asdict() for report in reports],
    }
    unfinished = path.with_name(path.name + ".part")
    with unfinished.open("wb") as file:
        torch.save(saved, file)
        file.flush()
        os.fsync(file.fileno())
    unfinished.replace(path)


def _line(name: str, report: Report) -> str:
    losses = f"training loss {report.training_loss:.4f}, validation loss {report.validation_loss:.4f}"
    return f"{name}: step {report.step}, {losses}" + (f", {report.skipped} steps skipped" if report.skipped else "")
