"""Arguments that take a column name or a vector."""

import pytest

import logitcore as lc


@pytest.mark.parametrize("argument", ["strata", "cluster"])
def test_list_of_column_names_is_refused_with_a_remedy(argument):
    with pytest.raises(lc.DataError, match=r"groupby\(\['education', 'association'\]\)"):
        lc.fit("switch ~ arsenic", lc.datasets.wells(), **{argument: ["education", "association"]})
