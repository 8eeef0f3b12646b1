"""A flight controller's log beside the film of the same flight. It needs the `logs` extra."""
