"""Robust planning and Q-learning for large populations under common shocks.

`load`, `template`, `Model` and `Mdp` give a model. Its methods are the command line's commands, and
each returns a `Result`.
"""

from ._calibrate import Calibration, calibrate
from ._core import VERSION as __version__
from ._core import ModelError
from ._learning import Checkpoint, Learning, Table
from ._live import LiveLearning, learn_live
from ._loading import load, load_log, load_policy, template, templates
from ._mdp import Mdp
from ._mdp_policy import MdpPolicy
from ._model import Model
from ._policy import Policy
from ._results import (
    Bound,
    Check,
    Comparison,
    Decision,
    MdpComparison,
    MdpDecision,
    MdpSimulation,
    MdpSolution,
    Result,
    Simulation,
    Solution,
    Study,
    Sweep,
)
from ._running import ConvergenceWarning, ModelWarning
from ._search import Frontier, Tuning
from ._sweep import sweep
from ._worst import WorstCase, worst_case

__all__ = [
    "Bound",
    "Calibration",
    "Check",
    "Checkpoint",
    "Comparison",
    "ConvergenceWarning",
    "Decision",
    "Frontier",
    "Learning",
    "LiveLearning",
    "Mdp",
    "MdpComparison",
    "MdpDecision",
    "MdpPolicy",
    "MdpSimulation",
    "MdpSolution",
    "Model",
    "ModelError",
    "ModelWarning",
    "Policy",
    "Result",
    "Simulation",
    "Solution",
    "Study",
    "Sweep",
    "Table",
    "Tuning",
    "WorstCase",
    "__version__",
    "calibrate",
    "learn_live",
    "load",
    "load_log",
    "load_policy",
    "sweep",
    "template",
    "templates",
    "worst_case",
]
