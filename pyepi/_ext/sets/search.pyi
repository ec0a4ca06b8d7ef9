import numpy as np
from numpy.typing import NDArray

from pyepi.engine.job import Job
from pyepi.engine.tiles import Box
from pyepi.engine.top import Top

def search(job: Job, box: Box, top: Top) -> int: ...
def extend(job: Job, beams: NDArray[np.intp], box: Box, top: Top) -> int: ...
