"""A trained plant model, and its file."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from trimtab.files.stored import model_bytes, model_file, read_model
from trimtab.learn.bcq import BCQNetworks
from trimtab.learn.networks import MLP
from trimtab.learn.packing import pack, unpack
from trimtab.plant.formulas import Formulas
from trimtab.plant.methods.bcq import AfterMove, BCQPolicy
from trimtab.plant.methods.steered import SteeredPolicy
from trimtab.plant.models.ensemble import Ensemble
from trimtab.plant.models.response import ResponseModel
from trimtab.plant.profile import Profile
from trimtab.plant.spec import Spec
from trimtab.plant.world import Hold, Policy, World

_KIND, _VERSION = "plant model", 1
_CLASSES = [MLP, BCQNetworks, AfterMove, BCQPolicy, SteeredPolicy, Hold, Ensemble, ResponseModel, World]
"""Their names and fields are part of the format."""


class Description(BaseModel):
    spec: Spec
    columns: list[str]
    """The log's columns that the spec needs."""
    profile: Profile
    method: str
    held: list[str]
    hold_reason: str | None
    """Why the advisor always holds, if it does."""
    worst_miss: dict[str, float] = {}
    """For each output, the largest `drift.OutputDrift.miss` over any stretch of the model's own log."""

    @property
    def formulas(self) -> Formulas:
        return Formulas.of(self.spec, self.columns.__contains__, "The model's spec")


@dataclass(frozen=True)
class PlantModel:
    about: Description
    policy: Policy
    world: World

    def to_bytes(self) -> bytes:
        arrays: dict = {}
        parts = pack((self.policy, self.world), arrays)
        return model_bytes(
            _KIND, _VERSION, {"about": self.about.model_dump(mode="json", exclude_none=False), "parts": parts}, arrays
        )

    @staticmethod
    def load(path: str | Path) -> "PlantModel":
        file = model_file(path)
        return PlantModel.from_bytes(file.read_bytes(), file)

    @staticmethod
    def from_bytes(content: bytes, place: object) -> "PlantModel":
        stored, arrays = read_model(content, place, _KIND, _VERSION)
        return PlantModel(Description.model_validate(stored["about"]), *unpack(stored["parts"], arrays, _CLASSES))
