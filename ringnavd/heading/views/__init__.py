"""Remembers views, and recognises them again."""

from ringnavd.common.vector_builds import prefer_fastest_build

prefer_fastest_build(__path__)
