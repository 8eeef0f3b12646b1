"""Finds a camera's lens from footage of it turning, with the estimator's own fitter.

docs/calibration.md describes the method.
"""
