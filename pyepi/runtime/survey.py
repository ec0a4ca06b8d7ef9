"""The first pass over data that is still in its files."""

from pyepi.data.dataset import Dataset
from pyepi.runtime.progress import progress_bar


def survey(data: Dataset, progress: bool | None) -> None:
    """Make it now, under a progress bar. Otherwise it is made in silence, when it is needed."""
    if data.is_unread:
        with progress_bar(progress, "Reading the genotypes", data.n_variables) as advance:
            data.survey(advance)
