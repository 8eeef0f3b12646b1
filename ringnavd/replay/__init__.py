"""Footage through the estimator as fast as it goes, with a flight log beside it, into the files that tools read."""
