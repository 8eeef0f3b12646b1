"""When a frame or a match may be used, and what a blind vehicle may do. The AI-deck's firmware is built from these."""

FROZEN_SHARE = 0.003  # of the pixels; sensor noise changes far more, and an on-screen clock fewer
DARK_GREY = 3.0  # in the brightest region
DIM_GREY = 24.0  # a frame that is this dim and matches nothing is dark, not lost
MIN_CONFIDENCE = 0.5
LONG_GAP_S = 0.7
MIN_CONFIDENCE_AFTER_LONG_GAP = 0.9
BLIND_RATE_DPS, BLIND_ACCELERATION_DPS2 = 10.0, 16.0  # how fast an unseen vehicle may turn, beyond its last rate
REPEAT_S = 0.11  # a picture may be shown again for this long, and still be `tracking`
STILL_DEG = 0.05  # the motion that noise or a second compression makes of one picture shown twice
REPEAT_SHARE = 0.1  # so is a frame that moves by less than this share of what the last pair promised
JUMP_DEG = 5.0  # after stillness, a larger turn is taken for the end of a stall
MAX_HALF_VIEW_DEG = 35.0  # the most that is charged because the two sides of a gap do not match
TIMING_SIGMA_S = 0.012  # a frame is not one instant: its rows are read one by one, and its time stamp jitters
TUMBLE_DEG = 70.0  # a vehicle that tilts further may pass nose up or down, where its yaw jumps by half a turn
