"""Makes the shipped model: the mean of a checkpoint's weights and of those that it was started from.

Training on for wrong lenses and overlays costs some accuracy on clean pictures. The mean keeps most of both.
"""

from pathlib import Path

import click
import torch

from ringnavd.training.default import export, take_weights
from ringnavd.training.network import TurnNetwork
from ringnavd.training.training_loop import read_checkpoint


@click.command()
@click.argument("first", type=click.Path(exists=True, path_type=Path))
@click.argument("second", type=click.Path(exists=True, path_type=Path))
@click.argument("out", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(first: Path, second: Path, out: Path) -> None:
    network, checkpoint = TurnNetwork(), read_checkpoint(second)
    take_weights(network, read_checkpoint(first)["weights"])
    weights = {name: (own + checkpoint["weights"][name]) / 2 for name, own in network.state_dict().items()}
    network.load_state_dict(weights)
    torch.save(checkpoint | {"weights": weights}, out / "default.pt")
    export(network, out / "default.onnx")


if __name__ == "__main__":
    main()
