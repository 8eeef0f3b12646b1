"""Starts the parts, runs the camera's loop or the deck's, and holds the feed that every consumer reads."""
