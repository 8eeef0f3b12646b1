"""Matches pictures taken far apart, which the frame-to-frame tracker cannot. The hot loops are compiled."""

from ringnavd.common.vector_builds import prefer_fastest_build

prefer_fastest_build(__path__)
