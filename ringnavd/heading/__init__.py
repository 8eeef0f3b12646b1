"""Frames in, estimates out: no thread, socket or clock."""
