"""Moved to `link_status`."""

from ringnavd.links.link_status import LinkStatus

__all__ = ["LinkStatus"]
