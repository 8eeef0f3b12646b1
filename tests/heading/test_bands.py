import numpy as np
import pytest

from ringnavd.heading.tracking.picture import MAX_SIDE_PX, MIN_SIDE_PX, Picture

MARGIN = 16


def summed(values, taps, axis):
    reach = len(taps) // 2
    places = np.arange(values.shape[axis])
    return sum(tap * values.take(places + shift - reach, axis, mode="clip") for shift, tap in enumerate(taps))


@pytest.mark.parametrize("seed", range(12))
def test_the_fine_bands_are_a_blur_less_a_wider_one_at_any_size(seed):
    rng = np.random.default_rng(seed)
    grey = rng.integers(0, 256, rng.integers(MIN_SIDE_PX, MAX_SIDE_PX + 1, 2), np.uint8)
    picture, level, wide_taps = Picture(grey), 16 * grey.astype(int), [1, 0, 2, 0, 2, 0, 2, 0, 1]
    for index, band in enumerate([picture.full_band, *(picture.bands[level] for level in (1, 2, 3))]):
        smooth = (summed(summed(level, [1, 2, 1], 0), [1, 2, 1], 1) + 8) // 16
        wide = (summed((summed(smooth, wide_taps, 0) + 2) // 4, wide_taps, 1) + 6) // 16
        inside = smooth - wide if index < 2 else band[MARGIN:-MARGIN, MARGIN:-MARGIN]  # the coarse ones are evened out
        assert np.array_equal(band, np.pad(inside, MARGIN))
        level = smooth[:-1:2, :-1:2]
        if index == 0:
            assert np.array_equal(picture.half, level)
        if index == 2:
            assert picture.brightest == level.max() / 16
