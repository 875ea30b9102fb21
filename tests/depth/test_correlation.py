import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import rankdata

from autofly.depth_correlation import MIN_CORRELATION, compute_within_row_correlation, resample_depth
from autofly.images import Camera

ROWS, COLUMNS = np.mgrid[:36, :64]
VERTICAL_RAMP = ROWS / 36


def create_field(roll=0.0, noise=0.0, seed=0):
    """Return the depth of level ground, seen from 2 m up, as far as a depth camera measures it."""
    inverse_depth = ((ROWS - 17.5) + roll * (COLUMNS - 31.5)) / 64
    noisy = inverse_depth + np.random.default_rng(seed).normal(0, noise, inverse_depth.shape)
    return np.where(inverse_depth > 0.05, 1 / noisy, 0)


def create_street():
    depth = create_field()
    depth[5:26, 10:18] = 8.0
    depth[10:30, 40:50] = 5.5
    return depth


def test_vertical_ramp_fails_where_plain_rank_correlation_passes():
    depth = create_street()
    is_measured = depth > 0
    assert np.corrcoef(rankdata(-depth[is_measured]), rankdata(VERTICAL_RAMP[is_measured]))[0, 1] > 0.6
    assert compute_within_row_correlation(VERTICAL_RAMP, depth) == 0 < MIN_CORRELATION


@given(st.floats(0.01, 1000), st.floats(0.2, 5))
def test_correlation_ignores_units_and_monotonic_distortion(unit, exponent):
    depth = create_street()
    pseudo_depth = (1 / np.where(depth > 0, depth, np.inf)) ** exponent
    assert compute_within_row_correlation(pseudo_depth, depth * unit) == pytest.approx(1)
    assert compute_within_row_correlation(-pseudo_depth, depth * unit) == pytest.approx(-1)


@given(st.floats(-0.3, 0.3), st.floats(0, 0.003), st.integers(0, 99))
def test_open_field_is_unknown_at_any_roll(roll, noise, seed):
    assert compute_within_row_correlation(VERTICAL_RAMP, create_field(roll, noise, seed)) is None


def test_bare_wall_and_missing_depth_are_unknown(rng):
    assert compute_within_row_correlation(VERTICAL_RAMP, rng.normal(2, 0.02, (36, 64))) is None
    assert compute_within_row_correlation(VERTICAL_RAMP, np.zeros((36, 64))) is None


def test_resampling_keeps_sparse_points_at_their_bearing():
    depth = np.zeros((300, 400))
    depth[160, 399] = 7.0  # at the right edge of a 60 degree view
    resampled = resample_depth(depth, math.radians(60), Camera(64, 36))
    assert np.argwhere(resampled).tolist() == [[18, 50]]
    assert resampled.max() == pytest.approx(7)
