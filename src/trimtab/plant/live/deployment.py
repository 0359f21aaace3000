"""A model that is ready to serve, and which of a record's models is in use."""

from dataclasses import dataclass

from trimtab.files.errors import InputError, some_of
from trimtab.plant.advice.advisor import Advisor
from trimtab.plant.live.record import Record, version_of
from trimtab.plant.stored import Description, PlantModel


@dataclass(frozen=True)
class Deployed:
    file: bytes
    version: str
    advisor: Advisor

    @staticmethod
    def of(file: bytes, place: object) -> "Deployed":
        """It may run on any thread."""
        advisor = Advisor(PlantModel.from_bytes(file, place))
        advisor.warm_up()
        return Deployed(file, version_of(file), advisor)


def check_alike(old: Description, new: Description, remedy: str) -> None:
    """One record holds one plant's rows, and its feeds read one set of columns."""
    if differing := sorted({old.spec.time, *old.columns} ^ {new.spec.time, *new.columns}):
        raise InputError(f"The model and the record differ in the columns {some_of(differing)}. {remedy}")
    if old.spec.period != new.spec.period:
        raise InputError(f"The model and the record differ in their period. {remedy}")


def versions(record: Record) -> list[str]:
    """The model in use comes last, after those that it can go back to."""
    stack: list[str] = []
    for _, version, how in record.deployments():
        stack = stack[:-1] if how == "back" else stack if stack[-1:] == [version] else [*stack, version]
    return stack


def starting_model(record: Record, file: bytes, place: object) -> Deployed:
    """Started again with the same model, a service goes on with the one that it was last swapped to."""
    started = [version for _, version, how in record.deployments() if how == "start"]
    if started[-1:] == [version_of(file)]:
        return Deployed.of(record.model(versions(record)[-1]), record.path)
    deployed = Deployed.of(file, place)
    if started:
        earlier = PlantModel.from_bytes(record.model(started[-1]), record.path).about
        check_alike(earlier, deployed.advisor.model.about, f"{record.path} is another plant's, so set --record.")
    with record.change():
        record.deploy(file, "start")
    return deployed
