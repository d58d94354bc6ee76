"""Docstring sections that the plots share."""

from logitcore._utils.docstrings import fill_docstring

fill_shared_sections = fill_docstring(
    posterior_and_names="""
    posterior : Posterior or array_like of shape (chain, draw, parameter)
        The draws. The parameters of an array are named "x0", "x1" and so on.
    names : str or iterable of str, optional
        The coefficients to plot; by default, all. The name of a term selects all its levels.""",
    level="""
    level : float, default 0.95
        The level of the intervals.""",
    ax="""
    ax : matplotlib.axes.Axes, optional
        The axes to draw on; by default, those of a new figure.""",
    returns="""
    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.""",
    panels_and_returns="""
    ax : matplotlib.axes.Axes or sequence of Axes, optional
        One axes per coefficient, or a single axes on which they are overlaid. By default, a new
        figure has one panel per coefficient, up to 60.

    Returns
    -------
    matplotlib.axes.Axes or ndarray of Axes
        The axes that were drawn on; an array if there are several.""",
    options="""
    **options
        `weights`, `frequency_weights`, `sampling_weights` and `event`, as in `logitcore.auc`.
        They apply to pairs of outcomes and scores; a result uses its own weights.""",
)
