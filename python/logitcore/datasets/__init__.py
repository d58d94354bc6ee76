"""Small real data sets for examples and teaching."""

from importlib.resources import files

import pandas as pd

__all__ = ["heart", "wells"]


def heart() -> pd.DataFrame:
    """Load a data set on heart disease in 20 patients.

    Returns
    -------
    DataFrame
        The columns are `age` in years, `maxrate` (maximum heart rate), `angina` (0/1) and the
        outcome `heart` (0/1).

    Notes
    -----
    The source is the teaching table in R. Rakotomalala, *Pratique de la régression logistique*.

    Examples
    --------
    >>> import logitcore as lc
    >>> lc.datasets.heart().shape
    (20, 4)
    """
    return _read_table("heart.csv")


def wells() -> pd.DataFrame:
    """Load a data set on whether 3020 households in Bangladesh switched from an unsafe well.

    Returns
    -------
    DataFrame
        The columns are the outcome `switch` (yes/no), `arsenic` in hundreds of micrograms per
        litre, `distance` to the nearest safe well in metres, the head of household's `education` in
        years, and `association` (yes/no), whether a member is active in a community organisation.

    Notes
    -----
    The source is `Wells` in the R package carData, from Gelman and Hill (2007), *Data Analysis
    Using Regression and Multilevel/Hierarchical Models*; collected by van Geen and others.

    Examples
    --------
    >>> import logitcore as lc
    >>> lc.datasets.wells()["switch"].value_counts().to_dict()
    {'yes': 1737, 'no': 1283}
    """
    return _read_table("wells.csv")


def _read_table(file_name: str) -> pd.DataFrame:
    with (files(__name__) / file_name).open("rb") as file:
        return pd.read_csv(file)
