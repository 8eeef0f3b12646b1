"""Turns a logged run into one HTML page that needs no network."""
