"""Writes a trained network as ONNX, with what the runtime needs to know in its metadata."""

import io
import warnings

import numpy as np
import onnx
import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from ringnavd.common.arrays import Singles
from ringnavd.training.paper.networks import RecurrentNetwork

SIGMA_BINS = 8


def onnx_bytes(network: nn.Module, side: int, metadata: dict[str, str]) -> bytes:
    inputs = _example_inputs(network, side)
    outputs = ["turn_deg"]
    if "state" in inputs:
        outputs.append("next_state")
        metadata = metadata | {"first_state": " ".join(map(str, inputs["state"][0].tolist()))}
    with warnings.catch_warnings(action="ignore"):  # deprecated, but it is the exporter that made the shipped models
        torch.onnx.export(
            network,
            tuple(inputs.values()),
            packed := io.BytesIO(),  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=outputs,
            opset_version=17,
            dynamo=False,
        )
    model = onnx.load_from_string(packed.getvalue())
    onnx.helper.set_model_props(model, {f"ringnavd.{key}": value for key, value in metadata.items()})
    return bytes(model.SerializeToString())


def multiply_adds(network: nn.Module, side: int) -> int:
    """For one pair of RGB frames."""
    with FlopCounterMode(display=False) as counter:
        network(*_example_inputs(network, side).values())
    return int(counter.get_total_flops()) // 2


def fitted_sigma(turns_deg: Singles, truth_deg: Singles) -> tuple[float, float]:
    """A floor and a share of the turn, whose sum is the root mean square error of turns of each size."""
    sizes_deg, squares = np.abs(turns_deg).ravel(), np.square(turns_deg - truth_deg).ravel()
    bins = np.array_split(np.argsort(sizes_deg), SIGMA_BINS)
    errors_deg = np.sqrt([squares[chosen].mean() for chosen in bins])
    terms = np.array([[1, sizes_deg[chosen].mean()] for chosen in bins]) / errors_deg[:, None]
    floor_deg, share = np.linalg.lstsq(terms, np.ones(SIGMA_BINS), rcond=None)[0]
    return max(float(floor_deg), float(errors_deg.min()) / 2), max(float(share), 0.0)


def _example_inputs(network: nn.Module, side: int) -> dict[str, torch.Tensor]:
    inputs = {name: torch.zeros(1, 3, side, side) for name in ("earlier", "later")} | {"fov_deg": torch.tensor([90.0])}
    return inputs | {"state": network.first_state(1)} if isinstance(network, RecurrentNetwork) else inputs
