"""Schedule aircraft onto runways at the least cost, always separated. Not certified for air traffic control."""

from trimtab.landing.commands import check, solve, train
from trimtab.landing.comparison import Compared, compare
from trimtab.landing.demo import demo
from trimtab.landing.results import Checked, Replayed, Solved, TrainedPolicy
from trimtab.landing.rolling.replay import replay
from trimtab.landing.rolling.sequencer import Sequencer
from trimtab.landing.schedules import Landing

__all__ = [
    "Checked",
    "Compared",
    "Landing",
    "Replayed",
    "Sequencer",
    "Solved",
    "TrainedPolicy",
    "check",
    "compare",
    "demo",
    "replay",
    "solve",
    "train",
]
