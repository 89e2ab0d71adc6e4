"""Do two cohorts share samples? If so, their z scores are correlated at null variants."""

from statistics import NormalDist

import numpy as np

from metalloy.report.checks.outcome import STRETCHES, Outcome, advice, listed, not_checked
from metalloy.report.evidence import STRONG_Z, Evidence, Matrix

WARNING_CORRELATION, ERROR_CORRELATION = 0.05, 0.9
# The chance of a false alarm anywhere in a consortium.
_FALSE_ALARMS = 0.001
_FEWEST_SHARED = 200


def check_overlap(evidence: Evidence) -> list[Outcome]:
    z = evidence.sample["z"]
    null = evidence.sample.null & (abs(z) < STRONG_Z)
    correlation, unexplained, noise = _correlations(np.where(null, z, 0.0), null.astype(float))
    pairs = max(len(correlation) * (len(correlation) - 1) / 2, 1)
    chance = -NormalDist().inv_cdf(_FALSE_ALARMS / pairs / 2) * noise
    overlapping = (abs(correlation) >= WARNING_CORRELATION) & (unexplained > chance)
    return [
        _judge(evidence, name, own, partners)
        for name, own, partners in zip(evidence.names, correlation, overlapping, strict=True)
    ]


def _correlations(z: Matrix, present: Matrix) -> tuple[Matrix, Matrix, Matrix]:
    """For each pair: the correlation, the part of it that true effects cannot explain, its SE."""
    shared = present.T @ present
    shared[shared < _FEWEST_SHARED] = np.nan
    np.fill_diagonal(shared, np.nan)
    variance = (z**2).T @ present / shared
    spread = np.sqrt(variance * variance.T)
    covariance = z.T @ z / shared
    # True effects that add e and f to two cohorts' variances add at most sqrt(e f) to this.
    excess = np.maximum(variance - 1, 0)
    correlation = covariance / spread
    from_effects = np.sqrt(excess * excess.T) / spread
    unexplained = abs(correlation) - np.where(abs(correlation) < ERROR_CORRELATION, from_effects, 0)
    scatter = sum(
        (block.T @ block - covariance * (held.T @ held)) ** 2
        for block, held in zip(
            np.array_split(z, STRETCHES), np.array_split(present, STRETCHES), strict=True
        )
    )
    return correlation, unexplained, np.maximum(shared**-0.5, np.sqrt(scatter) / shared / spread)


def _judge(evidence: Evidence, name: str, correlation: Matrix, partners: np.ndarray) -> Outcome:
    if np.isnan(correlation).all():
        return not_checked("it shares too few common variants with another cohort")
    largest = np.nanmax(abs(correlation))
    if not partners.any():
        return "ok", (
            f"No sign of shared samples: its null z scores correlate with another cohort's by "
            f"{largest:.3f} at most, which chance or true effects explain."
        )
    closest = [k for k in np.argsort(-abs(correlation)) if partners[k]]
    names = listed([f"{evidence.names[k]} ({correlation[k]:.2f})" for k in closest])
    seen = f"Its z scores at null variants are correlated with those of {names}."
    if evidence.overlap_corrected:
        return "ok", f"{seen} Pooling was corrected for overlap."
    if abs(correlation[closest[0]]) >= ERROR_CORRELATION:
        return "error", (
            f"{seen} The same samples are counted twice; mend one of the pair. "
            f"{advice(name, 'overlap')}"
        )
    return "warning", (
        f"{seen} They seem to share samples, which makes the pooled p-values too small. "
        "Remove those samples, or pool with the correction for overlap."
    )
