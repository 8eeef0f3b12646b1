"""Rendered 3-D scenes with a known truth, for the `sim` source, the tests and training."""

from ringnavd.common.vector_builds import prefer_fastest_build

prefer_fastest_build(__path__)
