from .gcs import GCS as GCS
from .gcsdn import GCSDN as GCSDN
from .growing_grid import GrowingGrid as GrowingGrid
from .network import Network as Network
from .recognizer import Recognizer as Recognizer
from .som import SOM as SOM
from .study.evaluation import evaluate as evaluate
