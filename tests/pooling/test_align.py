import polars as pl

from metalloy.pooling.align import align

COLUMNS = ["chromosome", "base_pair_location", "effect_allele", "other_allele"]


def frame(*rows):
    return pl.DataFrame(rows, schema=COLUMNS, orient="row")


def test_variant_lists_match_by_the_rules_of_pooling():
    first = frame(("X", 5, "A", "G"), ("1", 9, "A", "T"), ("2", 1, "C", "A"), ("2", 1, "C", "A"))
    other_strand = frame(("1", 9, "T", "A"), ("2", 1, "G", "T"), ("X", 5, "C", "T"))
    rows, swapped, complemented = align([first, other_strand])
    assert complemented.tolist() == [[False, True]] * 3
    assert rows.tolist() == [[1, 0], [-1, 1], [0, 2]]
    assert swapped[:, 1].tolist() == [False, False, True]
