"""Progress bars and log messages on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import progress
from rich.console import Console


class ProgressReporter:
    """Writes plain-text messages, and draws progress bars if standard error is a terminal.

    Args:
        quiet: Whether to suppress all output.
    """

    def __init__(self, quiet: bool = False) -> None:
        self._console = Console(stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False)

    @property
    def is_terminal(self) -> bool:
        """Whether standard error is a terminal."""
        return self._console.is_terminal

    def log(self, message: str) -> None:
        """Write `message` on one line, with control characters escaped."""
        self._console.print(escape_control_characters(message), soft_wrap=True)

    @contextmanager
    def track_task(self, name: str, total: int | None = None) -> Iterator[Callable[[], None]]:
        """Show one progress bar for the duration of the block.

        Args:
            name: The bar's label.
            total: The number of steps, if it is known.

        Yields:
            A function that advances the bar by one step.
        """
        with self.create_bars(has_total=bool(total)) as bars:
            task_id = bars.add_task(name, total=total)
            yield lambda: bars.advance(task_id)

    def create_bars(self, has_total: bool) -> progress.Progress:
        """Create a display for several bars. It shows remaining time if `has_total`, else elapsed time."""
        return progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn() if has_total else progress.TimeElapsedColumn(),
            console=self._console,
            transient=True,
            redirect_stdout=False,
            disable=not self.is_terminal,
        )


def escape_control_characters(text: str) -> str:
    """Escape non-printable characters, so that a file name cannot inject terminal control sequences."""
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)
