"""Remembers north together with the look of a place, and restores it at the next start."""
