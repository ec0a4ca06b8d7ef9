from . import report as report
from . import simulate as simulate
from .data.dataset import Dataset as Dataset
from .errors import InputError as InputError
from .io.reading import read as read
from .methods.beam import beam as beam
from .methods.cooling import evaporative_cooling as evaporative_cooling
from .methods.dasso import dasso_mb as dasso_mb
from .methods.dasso import iamb as iamb
from .methods.exhaustive import exhaustive_igain as exhaustive_igain
from .methods.filters import chi_square as chi_square
from .methods.filters import mutual_information as mutual_information
from .methods.independence import conditional_test as conditional_test
from .methods.relief import iterated_relieff as iterated_relieff
from .methods.relief import multisurf as multisurf
from .methods.relief import relieff as relieff
from .methods.scanning import scan as scan
from .methods.scoring import score as score
from .methods.step_plr import step_plr as step_plr
from .methods.swsfs import swsfs as swsfs
from .result import Result as Result
from .result import Selection as Selection
from .simulate.planning import power as power
from .study.quality import qc as qc

__version__: str
