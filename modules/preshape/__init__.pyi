from .autoencoder import Autoencoder as Autoencoder
from .camera import Camera as Camera
from .criteria import Criterion as Criterion
from .images import project as project
from .joints import Joints as Joints
from .planner import Plan as Plan
from .planner import Planner as Planner
