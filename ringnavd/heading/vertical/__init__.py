"""Which way is up: carried through each rotation, and held by edges, turns and the reported tilt."""

from ringnavd.common.vector_builds import prefer_fastest_build

prefer_fastest_build(__path__)
