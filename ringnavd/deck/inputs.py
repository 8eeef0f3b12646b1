"""What the deck's network is given. firmware/core/evidence.c computes it, and weights hold a hash of all this."""

CELL_FEATURES = {
    "sideways": "the sine of the cell's angle from the optical axis",
    "height": "its height on the cylinder",
    "misfit": "log of what the match leaves unexplained, over the patch's energy",
    "contrast": "log of the patch's energy",
    "breadth": "the gradient's energy along the edge over that across it: 0 for a straight edge",
    "masked": "the share of the patch that is fixed to the camera",
    "last_step": "the size of the step that took the match from a whole pixel to a fraction",
    "moved": "log of the flow",
    "astray": "log of the flow's distance from what its neighbours predicted",
    "sharp_sigma": "log of the flow's error across the edge, over the pair's scale",
    "blunt_sigma": "the same along the edge",
    "across": "log of the miss that no inverse depth can explain",
    "inverse_depth": "less the pair's usual one",
    "parallax": "log of how far the translation moves the cell at inverse depth 1",
    "residual": "log of the flow that the pure rotation leaves",
    "weight": "the tracker's own trust in the cell",
    "neighbours_inverse_depth": "their mean, less the pair's usual one",
    "neighbours_fit": "how many of them fit the motion",
}
PAIR_FEATURES = {
    "scale": "log of the usual flow that the pure rotation leaves",
    "rotation": "log of the pure rotation's size",
    "pixel_angle": "log of a pixel's width",
    "forward": "the translation's share along the optical axis",
    "sideways": "its share across the picture",
    "rotation_change": "log of how far the translation moved the rotation",
    "matched": "log of the number of sharp cells",
    "cost": "log of the fit's cost for each of them",
    "support": "log of the number of large cells that moved together",
    "unexplained": "log of the number that matched nothing",
    "rival_shift": "the whole picture's second-best shift, over its best",
    "peak": "log of the whole picture's best score, which a sensor's own pattern leaves low",
    "roll": "log of the rotation about the optical axis",
    "usual_inverse_depth": "its log",
    "near_rival": "log of how far in yaw another start ended, if it fits almost as well",
    "far_rival": "the same, if it fits somewhat worse",
    "masking": "1 if anything is known to be fixed to the camera",
}
# Of the evidence for one made-up pair. A test fails if the C changes it, and a new value here refuses the old weights.
EVIDENCE_CRC = 1302452577
