"""When a frame or a match may be used, and what a blind vehicle may do. The AI-deck's firmware is built from these."""

FROZEN_SHARE = 0.003  # of the pixels; sensor noise changes far more, and an on-screen clock fewer
DARK_GREY = 3.0  # in the brightest region
DIM_GREY = 24.0  # a frame that is this dim and matches nothing is dark, not lost
MIN_CONFIDENCE = 0.5
LONG_GAP_S = 0.7
MIN_CONFIDENCE_AFTER_LONG_GAP = 0.9
BLIND_RATE_DPS, BLIND_ACCELERATION_DPS2 = 10.0, 16.0  # how fast an unseen vehicle may turn, beyond its last rate
