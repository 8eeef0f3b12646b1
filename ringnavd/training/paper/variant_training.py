"""Trains one variant, and writes its model and the record of its training."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ringnavd.training.paper.export import fitted_sigma, multiply_adds, onnx_bytes
from ringnavd.training.paper.recipes import RECIPES, learn, validation_turns_deg
from ringnavd.training.training_loop import refuse_to_replace
from ringnavd.training.worlds import load_wallpapers

RECORD_VERSION = 1


def train(variant: str, panoramas: Path, out: Path, seed: int, steps: int | None, worlds: int | None) -> None:
    model_path, record_path = out / f"{variant}.onnx", out / f"{variant}.json"
    refuse_to_replace([model_path, record_path], carrying_on=any(out.glob(f"{variant}-*.pt")))
    recipe = RECIPES[variant].resized(steps, worlds)
    trained = learn(variant, recipe, load_wallpapers(panoramas, seed), out, seed)

    network, side, truth_deg = trained.network, recipe.stages[-1].side, trained.validation.turns_deg
    turns_deg = validation_turns_deg(network, trained.validation).numpy()
    floor_deg, share = fitted_sigma(turns_deg, truth_deg)
    errors_deg = np.abs(turns_deg - truth_deg)
    validation = {
        "pairs": errors_deg.size,
        "turn_mae_deg": float(errors_deg.mean()),
        "no_turn_mae_deg": float(np.abs(truth_deg).mean()),
        "sigma_floor_deg": floor_deg,
        "sigma_share": share,
        "within_two_sigma": float((errors_deg <= 2 * (floor_deg + share * np.abs(turns_deg))).mean()),
    }
    record = {
        "version": RECORD_VERSION,
        "variant": variant,
        "seed": seed,
        "parameters": sum(weights.numel() for weights in network.parameters()),
        "multiply_adds": multiply_adds(network, side),
        "validation": validation,
        "stages": [
            asdict(stage) | {"reports": [report._asdict() for report in reports]}
            for stage, reports in zip(recipe.stages, trained.reports, strict=True)
        ],
    }
    kind = "paper" if variant == "paper" else "ablation"
    metadata = {"kind": kind, "variant": variant, "sigma_floor_deg": f"{floor_deg:.4f}", "sigma_share": f"{share:.4f}"}
    model_path.write_bytes(onnx_bytes(network, side, metadata))
    record_path.write_text(json.dumps(record, indent=1) + "\n", encoding="utf-8")
    tqdm.write(
        f"Wrote {model_path}. On unseen worlds its turns are {validation['turn_mae_deg']:.3f}° off; "
        f"reporting no turn is {validation['no_turn_mae_deg']:.3f}° off."
    )
