"""The null distribution of Han and Eskin's test."""

import numpy as np
import pytest
from scipy import integrate, optimize, stats

from metalloy.pooling.re2 import han_eskin


@pytest.mark.parametrize("cohorts", [2, 3, 10, 200])
@pytest.mark.parametrize("z", [0.01, 1.0, 5.5, 20.0])
def test_the_p_value_is_that_of_adaptive_integration(cohorts, z):
    result = han_eskin(np.full((1, cohorts), z / cohorts**0.5), np.ones((1, cohorts)))
    s, q = z * z, stats.chi2(cohorts - 1)

    def rest(x):
        return s - (x - cohorts - cohorts * np.log(x / cohorts))

    top = optimize.brentq(rest, cohorts, 1e5)
    both, _ = integrate.quad(lambda x: q.pdf(x) * stats.chi2.sf(rest(x), 1), cohorts, top, epsabs=0)
    expected = q.cdf(cohorts) * stats.chi2.sf(s, 1) + both + q.sf(top)
    assert result.statistic[0] == pytest.approx(s)
    assert 10 ** -result.neg_log10_p[0] == pytest.approx(expected, rel=1e-4, abs=0)


@pytest.mark.parametrize(("errors", "least"), [([1, 1, 1], 0.93), ([1, 2, 3, 4, 5], 0.8)])
def test_null_variants_are_rejected_at_the_stated_rate(errors, least):
    errors = np.tile(np.array(errors, float), (200_000, 1))
    result = han_eskin(np.random.default_rng(0).normal(scale=errors), errors)
    assert least < (result.neg_log10_p > 2).mean() / 0.01 < 1.07
    assert (result.asymptotic_neg_log10_p > 2).mean() / 0.01 < 0.65


def test_the_strongest_signals_stay_finite():
    result = han_eskin([[70, -300, np.nan], [1e5, 1e5, 1e5]], np.ones((2, 3)))
    assert result.neg_log10_p == pytest.approx(result.asymptotic_neg_log10_p, rel=1e-3)
