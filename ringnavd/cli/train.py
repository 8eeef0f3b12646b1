"""`ringnavd train`."""

from importlib.util import find_spec
from pathlib import Path

import click

from ringnavd.errors import InputError
from ringnavd.evaluation import ABLATIONS

MAX_WORLDS = 1_000_000


@click.command("train")
@click.argument("panoramas", type=click.Path(path_type=Path, exists=True, file_okay=False))
@click.option(
    "--out",
    type=click.Path(path_type=Path, file_okay=False),
    required=True,
    metavar="DIR",
    help="Where the model and its checkpoints go.",
)
@click.option(
    "--variant",
    type=click.Choice(["default", "gap8", "paper", *ABLATIONS]),
    default="default",
    show_default=True,
    help="Our model, its AI-deck form, the paper's, or one of the paper's five ablations at a smaller size.",
)
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, show_default=True, metavar="N")
@click.option("--steps", type=click.IntRange(min=1), metavar="N", help="Steps of training. A full run's unless given.")
@click.option(
    "--worlds",
    type=click.IntRange(1, MAX_WORLDS),
    metavar="N",
    help="Synthetic worlds to render. A full run's unless given.",
)
@click.option(
    "--start-from",
    type=click.Path(path_type=Path, exists=True, dir_okay=False),
    metavar="FILE",
    help="A checkpoint of the default model, whose weights to start from in place of random ones.",
)
def command(
    panoramas: Path, out: Path, variant: str, seed: int, steps: int | None, worlds: int | None, start_from: Path | None
) -> None:
    """Train a model on synthetic worlds that are papered with the photographs in the folder PANORAMAS.

    After an interruption, the same command carries on from its last checkpoint.
    """
    if start_from and variant != "default":
        raise InputError("--start-from is only for the default model")
    if not all(map(find_spec, ["torch", "onnx", "onnxscript"])):
        raise InputError("training needs PyTorch, onnx and onnxscript: install ringnavd with its [train] extra")
    import torch

    torch.set_num_threads(1)  # so that a seed gives the same model whatever the number of cores
    try:
        out.mkdir(parents=True, exist_ok=True)
        if variant == "default":
            from ringnavd.training import default

            default.train(panoramas, out, seed, steps, worlds, start_from)
        elif variant == "gap8":
            from ringnavd.training import gap8

            gap8.train(panoramas, out, seed, steps, worlds)
        else:
            from ringnavd.training.paper.variant_training import train

            train(variant, panoramas, out, seed, steps, worlds)
    except OSError as error:
        raise InputError(f"cannot write {error.filename or out}: {error.strerror}") from None
    except MemoryError:
        raise InputError("the rendered worlds do not fit in memory: give fewer with --worlds") from None
