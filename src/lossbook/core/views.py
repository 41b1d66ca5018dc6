"""The part of the plane that a replay shows at each moment."""

import numpy as np


def views(points: np.ndarray) -> np.ndarray:
    """For points (M, N, 2), squares (M, 4) as left, right, bottom and top.

    Each holds its moment and all later ones, so that a replay only ever zooms in.
    """
    low = np.minimum.accumulate(points.min(axis=1)[::-1])[::-1].astype(float)
    high = np.maximum.accumulate(points.max(axis=1)[::-1])[::-1].astype(float)
    reach = 0.63 * (high - low).max(axis=1) + 1e-5
    x, y = ((low + high) / 2).T
    return np.column_stack([x - reach, x + reach, y - reach, y + reach])
