from math import comb

import numpy as np
import pytest

from metalloy.models.tally import hardy_weinberg_p, only_where, other_allele, take_samples, tally


@pytest.mark.parametrize("dtype", [np.int8, np.float32])
def test_sums_are_exact_beyond_the_range_of_the_counters(dtype):
    rng = np.random.default_rng(0)
    genotypes = rng.choice([-9, 0, 1, 2], (2, 140_001), p=[0.1, 0.05, 0.05, 0.8]).astype(dtype)
    cases = rng.random(140_001) < 0.9
    called, values = genotypes >= 0, np.maximum(genotypes, 0).astype(float)
    expected = [called, called & cases, values, values**2, values % 1]
    np.testing.assert_array_equal(tally(genotypes, cases), np.sum(expected, axis=2))


@pytest.mark.parametrize("dtype", [np.int8, np.float32])
def test_selections_keep_missing_calls_negative(dtype):
    genotypes = np.array([[0, 1, 2, -9]], dtype)
    assert other_allele(genotypes).tolist() == [[2, 1, 0, -9]]
    assert other_allele(genotypes).dtype == dtype
    assert take_samples(genotypes, np.array([1, 3])).tolist() == [[1, -9]]
    assert only_where(genotypes, np.array([[True, False, True, True]])).tolist() == [[0, -1, 2, -9]]


def exact_p(zeros, ones, twos):
    """By enumeration in whole numbers."""
    n, copies = zeros + ones + twos, ones + 2 * twos
    ways = {
        het: comb(n, het) * comb(n - het, (copies - het) // 2) * 2**het
        for het in range(copies % 2, min(copies, 2 * n - copies) + 1, 2)
    }
    return sum(count for count in ways.values() if count <= ways[ones]) / sum(ways.values())


@pytest.mark.parametrize(
    "counts",
    [
        (0, 0, 0),
        (9, 0, 0),
        (1, 2, 1),
        (83, 13, 4),
        (298, 489, 213),
        (0, 60, 0),
        (300, 2, 200),
        (2000, 0, 2000),
    ],
)
def test_hardy_weinberg_is_the_exact_test(counts):
    genotypes = np.repeat(np.array([0, 1, 2, -9], np.int8), [*counts, 3])[np.newaxis]
    [p_value] = hardy_weinberg_p(tally(genotypes, np.zeros(genotypes.shape[1], bool)))
    assert p_value == pytest.approx(exact_p(*counts), rel=1e-8, abs=1e-300)
