"""Tells what kind of thing a source's name stands for."""

import re

URL = re.compile(r"([a-z][a-z0-9+.-]*)://", re.IGNORECASE)
STREAM_SCHEMES = ("rtsp", "rtsps", "rtmp", "rtp", "udp", "tcp", "http", "https")
NAMED_SOURCES = ("sim", "picamera", "deck")
VIDEO_DEVICE_PREFIXES = ("/dev/video", "/dev/v4l/")


def is_path(source: str) -> bool:
    return source not in NAMED_SOURCES and not URL.match(source)


def is_session_file(source: str) -> bool:
    """An SDP file, which describes a bare RTP stream."""
    return is_path(source) and source.lower().endswith(".sdp")


def without_secrets(source: str) -> str:
    """A URL without its login, its query and a stream's path, any of which may be a key. The rest is unchanged."""
    if not (scheme := URL.match(source)):
        return source
    login, _, place = source[scheme.end() :].rpartition("@")
    if "/" in login or "?" in login:  # an @ in the path or the query, or else a / or ? in the password
        return f"{scheme[0]}..."
    return scheme[0] + re.split("[/?]" if scheme[1].lower() in STREAM_SCHEMES else "[?]", place)[0]


def stream_identity(url: str) -> str:
    """What stays the same when a stream's password changes. Its path may be a key, so it is only ever hashed."""
    scheme, separator, rest = url.partition("://")
    return scheme + separator + rest.rpartition("@")[2].partition("?")[0]
