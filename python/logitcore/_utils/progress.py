"""A progress bar that by default appears only for long runs in interactive sessions."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

lazy from tqdm import tqdm

from logitcore._utils import task_context

type ProgressCallback = Callable[[int], None]  # takes the completed count

_DISPLAY_DELAY_SECONDS = 1


@contextmanager
def progress_bar(
    requested: bool | None, total: int | None, label: str = "Sampling"
) -> Iterator[ProgressCallback | None]:
    """Yield a callback, or None if the bar is disabled. `total` is None if it is unknown."""
    is_interactive = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if task_context.get_current() or not (is_interactive if requested is None else requested):
        yield None
        return

    display_time = time.monotonic() + (0 if requested else _DISPLAY_DELAY_SECONDS)
    bar = None
    with ExitStack() as stack:

        def update_bar(completed_count: int) -> None:
            nonlocal bar
            if bar is None and time.monotonic() >= display_time:
                bar = stack.enter_context(tqdm(desc=label, total=total, initial=completed_count))
            if bar is not None:
                bar.update(completed_count - bar.n)

        update_bar(0)
        yield update_bar
        if total is not None:
            update_bar(total)
