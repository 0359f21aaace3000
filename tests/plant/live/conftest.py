import re
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

from trimtab.plant import Console
from trimtab.plant.stored import PlantModel


@pytest.fixture(scope="session")
def model():
    """Of the kiln."""
    return Path(__file__).parents[1] / "stored"


@pytest.fixture(scope="session")
def rows(kiln):
    return kiln().run(3, 1200)


@pytest.fixture
def live(model, tmp_path):
    """It holds the rows' times against the clock."""
    with Console(model, tmp_path / "live.sqlite") as opened:
        yield opened


@pytest.fixture
def console(model, tmp_path):
    with Console(model, tmp_path / "record.sqlite", rehearsal=True) as opened:
        yield opened


@pytest.fixture
def variant(model, tmp_path):
    """Writes the model again with another spec, and returns its file."""

    def written(**changes):
        stored = PlantModel.load(model)
        about = stored.about.model_copy(update={"spec": stored.about.spec.model_copy(update=changes)})
        (path := tmp_path / f"{len(list(tmp_path.iterdir()))}.safetensors").write_bytes(
            replace(stored, about=about).to_bytes()
        )
        return path

    return written


@pytest.fixture(scope="session")
def running():
    """Starts the real command on a free port, and gives the process and its address."""

    @contextmanager
    def started(*arguments, **options):
        command = [Path(sys.executable).with_name("trimtab"), *map(str, arguments), "--port", "0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options) as process:
            try:
                said = ""
                while not (address := re.search(r"http://\S+/", said)):
                    line = process.stderr.readline()
                    assert line, said
                    said += line
                yield process, address[0]
            finally:
                process.kill()

    return started
