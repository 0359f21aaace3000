"""A trained plant model, and its file."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from trimtab.files.stored import model_bytes, model_file, naming_damage, read_model
from trimtab.learn.bcq_policy import BCQNetworks
from trimtab.learn.networks import MLP
from trimtab.learn.packing import by_name, pack, unpack
from trimtab.plant.formulas import Formulas
from trimtab.plant.logs.profile import Profile
from trimtab.plant.migration import from_version_1
from trimtab.plant.models.dynamics import Dynamics, Ensemble
from trimtab.plant.models.outputs import Outputs
from trimtab.plant.models.signals import Inputs, Signals
from trimtab.plant.models.stores import STORE_GAIN
from trimtab.plant.policies.bcq import AfterMove, BCQPolicy
from trimtab.plant.policies.feedback import FeedbackPolicy, Support
from trimtab.plant.policies.policy import Hold, Policy
from trimtab.plant.spec import Spec

_KIND, _VERSION = "plant model", 2


@dataclass(frozen=True)
class Effects:
    """The setpoints' effects as the whole log shows them, with their uncertainty. All are scaled."""

    dynamics: Dynamics
    gain_errors: np.ndarray
    """(draws, terms, signals), in the settled gains."""
    unseen: np.ndarray
    """(setpoints, signals): the standard error of an effect that the model leaves out."""
    doubtful: np.ndarray
    """(setpoints, signals): effects that did not come true on held-out time, or may be the operators' reaction."""


_CLASSES = by_name(
    Effects, MLP, BCQNetworks, AfterMove, BCQPolicy, FeedbackPolicy, Support, Hold, Dynamics, Ensemble, Inputs, Signals
)
"""Their names and fields are part of the format."""


class Promise(BaseModel):
    """What training said of one limit."""

    rate: float
    """The share of time that may be past it."""
    alarm: float
    """The share of the last `guard.WATCHED_ROWS` rows past it at which that promise has failed."""


class Description(BaseModel):
    spec: Spec
    columns: list[str]
    """The log's columns that the spec needs."""
    profile: Profile
    method: str
    asked_method: str = "auto"
    held: list[str]
    hold_reason: str | None
    """Why the advisor always holds, if it does."""
    worst_miss: dict[str, float] = {}
    """For each column that is watched for drift, the largest `drift.OutputDrift.miss` in the model's own log."""
    promises: dict[str, Promise] = {}
    stores: list[int] = []
    """The signals that integrate."""

    @property
    def formulas(self) -> Formulas:
        return Formulas.of(self.spec, self.columns.__contains__, "The model's spec")


@dataclass(frozen=True)
class PlantModel:
    about: Description
    policy: Policy
    dynamics: Dynamics
    usual: np.ndarray
    """The operators' usual setpoints, as `Support` has them."""
    settling: np.ndarray
    """(time constants, signals): which lags settle after a lasting change. A store's do not."""
    effects: Effects | None = None

    @cached_property
    def outputs(self) -> Outputs:
        return Outputs(self.about.spec, self.about.profile, self.about.formulas)

    @cached_property
    def settled_gains(self) -> np.ndarray:
        """(terms, signals)"""
        return self.dynamics.fast.sum(axis=0) + (self.dynamics.slow * self.settling[:, None]).sum(axis=0)

    @cached_property
    def store_gains(self) -> np.ndarray:
        """(setpoints, stores): positive where more of a setpoint fills a store, and 0 where it does not feed it."""
        gains = self.dynamics.linear_terms(self.usual.shape[1]) @ self.dynamics.slow.sum(axis=0)[:, self.about.stores]
        return gains * (np.abs(gains) > STORE_GAIN)

    def outputs_of(self, inputs: np.ndarray, signals: np.ndarray) -> np.ndarray:
        return self.outputs(self.dynamics.inputs, self.dynamics.signals, inputs, signals)

    def to_bytes(self) -> bytes:
        arrays: dict[str, np.ndarray] = {}
        parts = pack((self.policy, self.dynamics, self.usual, self.settling, self.effects), arrays)
        return model_bytes(_KIND, _VERSION, {"about": self.about.model_dump(mode="json"), "parts": parts}, arrays)

    @staticmethod
    def load(path: str | Path) -> "PlantModel":
        file = model_file(path)
        return PlantModel.from_bytes(file.read_bytes(), file)

    @staticmethod
    def from_bytes(content: bytes, place: object) -> "PlantModel":
        stored, arrays, version = read_model(content, place, _KIND, _VERSION)
        with naming_damage(place):
            about = Description.model_validate(stored["about"])
            if version > 1:
                return PlantModel(about, *unpack(stored["parts"], arrays, _CLASSES))
            asked = "bcq" if about.method == "bcq" else "auto"
            parts = from_version_1(stored["parts"], arrays, about.spec, _CLASSES)
            return PlantModel(about.model_copy(update={"asked_method": asked}), *parts)
