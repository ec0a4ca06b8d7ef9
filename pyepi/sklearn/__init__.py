"""pyepi's selectors and searches as scikit-learn transformers.

The target is classes, a measurement, or survival as a structured array of event and time.

The methods need discrete variables. A numeric column with more than 12 different values is cut into
`bins` of equal frequency, at edges learnt in `fit`. In any other column each value is a level.
"""

try:
    from sklearn.utils.validation import validate_data  # noqa: F401 (it came with 1.6)
except ImportError as error:
    raise ImportError(
        "pyepi.sklearn needs scikit-learn 1.6 or later. Install it with: "
        "pip install 'pyepi[sklearn]'"
    ) from error

from pyepi.parameters import fill_in
from pyepi.sklearn.features import InteractionFeatures
from pyepi.sklearn.selectors import DassoMB, EvaporativeCooling, ReliefF

__all__ = ["DassoMB", "EvaporativeCooling", "InteractionFeatures", "ReliefF"]

for _name in __all__:
    fill_in(globals()[_name])
