"""The release. pyproject.toml reads it from here."""

VERSION = "0.6.0"
