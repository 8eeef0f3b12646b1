"""Moved to `configured`."""

from ringnavd.links.configured import Links

__all__ = ["Links"]
