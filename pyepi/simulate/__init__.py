"""Models of an outcome, data drawn from them, and the power of methods to find them.

>>> import pyepi
>>> data, truth = pyepi.simulate.sample(pyepi.simulate.xor(), cases=500, controls=500, snps=100)
>>> data.n_samples, data.n_variables, len(truth.sets[0])
(1000, 100, 2)
"""

from pyepi.parameters import fill_in
from pyepi.simulate.criteria import best_jaccard, evaluate
from pyepi.simulate.families import five_interactions, main_effect, odds, product, xor, zz
from pyepi.simulate.files import write
from pyepi.simulate.gametes import pure, read_gametes, weak_main
from pyepi.simulate.models import Model, NoisyOr, noisy_or
from pyepi.simulate.planning import power
from pyepi.simulate.planting import plant
from pyepi.simulate.sampling import Simulation, Truth, sample
from pyepi.simulate.traits import Trait, measured, survival

__all__ = [
    "Model",
    "NoisyOr",
    "Simulation",
    "Trait",
    "Truth",
    "best_jaccard",
    "evaluate",
    "five_interactions",
    "main_effect",
    "measured",
    "noisy_or",
    "odds",
    "plant",
    "power",
    "product",
    "pure",
    "read_gametes",
    "sample",
    "survival",
    "weak_main",
    "write",
    "xor",
    "zz",
]

for _name in __all__:
    fill_in(globals()[_name])
