"""The docstring sections that the studies and their results share."""

from logitcore._utils.docstrings import fill_docstring
from logitcore.model import MODEL_INPUT_DOC, MODEL_OPTIONS_DOC

fill_study_docstring = fill_docstring(
    model_input=MODEL_INPUT_DOC,
    model_options=MODEL_OPTIONS_DOC,
    methods="""
    methods : str, list of str, or dict
        Names among ``"ml"``, ``"aic"``, ``"bic"``, ``"p"``, ``"firth"``, ``"lasso"``,
        ``"laplace"``, ``"mcmc"`` and ``"rjmcmc"``, or a dict from labels to such names or to
        callables, such as ``partial(lc.mcmc, iters=50_000)``.
        A callable takes the first two arguments of a model
        function and any `options`, and returns an object whose ``predict`` gives probabilities,
        or a classifier with ``predict_proba``. It may be called from several threads at once.""",
    seed="""
    seed : int, optional
        Determines every random draw. By default it is random, and stored in the result.""",
    executor="""
    executor : concurrent.futures.Executor, optional
        Runs the tasks, each on one thread or on `threads`. The default is the local CPUs.
        Results do not depend on it.""",
    stat="""
    stat : {"median", "mean"}, default="median"
        The statistic of each row's posterior risk that a Bayesian method predicts.""",
    progress="""
    progress : bool, optional
        Whether to show a progress bar. By default it appears after one second, in a terminal or
        a notebook.""",
    fold_errors="""
    Raises
    ------
    ValueError
        If an argument is invalid, or a method raises ValueError in a fold. Any other exception
        in a method becomes a RuntimeError. The message names the method and the fold.

    Warns
    -----
    ConvergenceWarning, PriorWarning
        Once per call, if any fold raises it. The result's ``problems`` also counts separation,
        aliasing and unseen levels.""",
    attributes="""
    methods : list of str
        The labels of the methods.
    event : str
        The outcome label whose probability is predicted.
    seed : int
        The seed that reproduces the run.""",
    method="""
    method : str
        One of the labels in `methods`.""",
    level="""
    level : float, default=0.95
        The confidence level of the intervals.""",
    score="""
    score : {"auc", "log_loss", "brier"}, default="auc"
        The score to compare.""",
    ax="""
    ax : Axes, optional
        The axes to draw on. By default a new figure is created.""",
)
