"""Bootstrap intervals over photos."""

import numpy as np
from scipy.stats import bootstrap

from apasi.records.files import Record

RESAMPLES = 2000


def pooled_ratio(counts: list[int], totals: list[int], scale: float) -> Record:
    """sum(counts) / sum(totals), which is 0 where nothing was counted, and its 95% interval."""

    def ratio(count: np.ndarray, total: np.ndarray, axis: int = -1) -> np.ndarray:
        return scale * count.sum(axis) / np.maximum(total.sum(axis), 1)

    sample = (np.array(counts), np.array(totals))
    value = float(ratio(*sample))
    if len(counts) == 1:
        return {"value": value, "low": value, "high": value}
    low, high = bootstrap(
        sample, ratio, paired=True, n_resamples=RESAMPLES, batch=200, method="percentile", rng=0
    ).confidence_interval
    return {"value": value, "low": float(low), "high": float(high)}
