from .evaluation import evaluate as evaluate
from .folds import make_folds as make_folds
from .grasp_log import GraspLog as GraspLog
from .grasp_table import GraspTable as GraspTable
from .grasps import Grasps as Grasps
from .holds import find_holds as find_holds
from .recordings import read_grasps as read_grasps
from .report import HapticReport as HapticReport
