"""Weights that release 0.3.0's trainer wrote for the AI-deck."""

from pathlib import Path

import numpy as np
import pytest

from ringnavd.deck.firmware_tables import inputs_hash, load_weights
from ringnavd.errors import InputError

STORED = Path(__file__).parent / "0.3.0/gap8.npz"


def test_they_open_whole_until_the_inputs_change_and_then_ask_to_be_trained_again():
    with np.load(STORED) as saved:
        if saved["inputs"] == inputs_hash():
            assert load_weights(STORED).tobytes() == saved["weights"].tobytes()
        else:
            with pytest.raises(InputError, match="train again"):
                load_weights(STORED)
