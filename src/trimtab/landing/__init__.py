"""Schedule aircraft onto runways at the least cost, always separated. Not certified for air traffic control."""

from trimtab.landing.commands import check, solve, train
from trimtab.landing.demo import demo
from trimtab.landing.results import Checked, Solved, TrainedPolicy
from trimtab.landing.schedules import Landing

__all__ = ["Checked", "Landing", "Solved", "TrainedPolicy", "check", "demo", "solve", "train"]
