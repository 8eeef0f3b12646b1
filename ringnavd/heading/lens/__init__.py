"""Which direction each pixel looks in, and how well that is known."""

from ringnavd.common.vector_builds import prefer_fastest_build

prefer_fastest_build(__path__)
