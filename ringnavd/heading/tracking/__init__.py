"""Measures the motion between two frames. The hot loops are compiled."""

from ringnavd.common.vector_builds import prefer_fastest_build

prefer_fastest_build(__path__)
