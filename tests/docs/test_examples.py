"""Runs each page's fenced blocks in order, in a folder that holds what a reader would bring."""

import json
import logging
import re
import shlex
import shutil
import tomllib
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

import polars as pl
import pytest
from typer.main import get_command
from typer.testing import CliRunner

from trimtab import design, landing, plant
from trimtab.cli import app
from trimtab.files.opening import open_tables
from trimtab.files.settings import read_settings
from trimtab.landing.flights import read_airport
from trimtab.landing.paper import experiments
from trimtab.plant.boiler import operation
from trimtab.plant.live.opcua import Connection
from trimtab.plant.spec import Spec

ROOT = Path(__file__).resolve().parents[2]
ONLY_PARSED = {"demo", "serve", "--scheduler"}
"""These take minutes, run until they are stopped, or need a cluster."""
OTHER_PROGRAMS = {"curl", "dask", "export", "pip", "pytest", "sqlite3"}
LOADERS = {
    "actions": lambda path: read_settings(path, Spec),
    "states": lambda path: (design.fit if "[measured]" in path.read_text("utf-8") else design.simulate)(path),
    "variables": design.simulate,
    "cost_per_minute": lambda path: read_airport(path, None),
    "nodes": lambda path: read_settings(path, Connection),
}
"""Each kind of TOML file, by the first of these keys that it has."""
ORLIB = "3 0\n0 10 20 90 1 2 999 8 8\n0 10 22 90 1 3 8 999 8\n0 10 25 90 2 2 8 8 999\n"


@pytest.fixture(scope="module")
def hurried():
    """The real functions, with far less work to do."""

    def override(module, name, **settings):
        real = getattr(module, name)
        patch.setattr(module, name, lambda *given, **named: real(*given, **named | settings))

    level = logging.getLogger("trimtab").level
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRIMTAB_OPCUA_PASSWORD", "for the example")
        patch.setattr("trimtab.plant.policies.optimisation.UPDATES", 100)
        patch.setattr("trimtab.plant.training.methods.TRIES", 1)
        patch.setattr("trimtab.landing.paper.training.ROUND_UPDATES", 2)
        override(plant, "train", method="response")
        override(design, "compare", simulations=20)
        override(landing, "train", episodes=100)
        override(experiments, "mean_costs", count=10)
        override(operation, "trial", seeds=range(1), rows=5)
        yield
    logging.getLogger("trimtab").setLevel(level)


@pytest.fixture(scope="module")
def inputs(hurried, read_page, tmp_path_factory):
    """The tutorials' own files, a log of the boiler, and a model and a record of it."""
    folder, rows = tmp_path_factory.mktemp("inputs"), operation.operate(0, 1000)
    for job in ["plant", "design", "landing"]:
        for block in read_page(f"docs/{job}.md").blocks:
            if "title" in block.options:
                (folder / block.options["title"]).write_text(block.text, "utf-8")
    shutil.copy(folder / "buffer.toml", folder / "problem.toml")
    shutil.copy(files("trimtab.design") / "examples/servo.toml", folder)
    (folder / "airland9.txt").write_text(ORLIB)
    rows.write_csv(folder / "log.csv")
    rows.with_columns(advice_on=pl.int_range(pl.len()) // 100 % 2).write_csv(folder / "trial.csv")
    rows[-64:].write_csv(folder / "recent.csv")
    plant.train(rows, folder / "plant.toml", folder / "model")
    shutil.copytree(folder / "model", folder / "trimtab-demo/plant")
    with plant.Console(folder / "model", folder / "model.record.sqlite") as console:
        console.submit(rows)
    return folder


@pytest.fixture
def folder(inputs, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(inputs, tmp_path / "reader"))


def parse(arguments):
    command, arguments = get_command(app), list(arguments)
    while hasattr(command, "commands") and arguments[0] in command.commands:
        command = command.commands[arguments.pop(0)]
    assert not hasattr(command, "commands"), f"{arguments[0]} is not a command"
    command.make_context("trimtab", arguments)


def invoke(arguments):
    done = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert done.exit_code == 0, f"trimtab {shlex.join(arguments)}\n{done.output}"


def run_line(line):
    program, *arguments = shlex.split(re.sub(r"^\./uvw run( --\S+)* ", "", line), comments=True) or [None]
    if program == "python":
        assert (ROOT / arguments[0]).is_file()
    elif Path(program or "").name != "trimtab":
        assert program is None or program in OTHER_PROGRAMS, f"nothing here checks {program}"
    elif ONLY_PARSED & set(arguments):
        parse(arguments)
    elif arguments[:2] == ["plant", "init"]:
        edited = Path("plant.toml").rename("edited.toml")
        invoke(arguments)
        load_toml(Path("plant.toml"))
        edited.replace("plant.toml")  # as the reader is told to edit the draft
    else:
        invoke(arguments)


def load_toml(path):
    kinds = [key for key in LOADERS if key in tomllib.loads(path.read_text("utf-8"))]
    assert kinds, "this is no whole file, so name the one that it amends"
    LOADERS[kinds[0]](path)


def inline(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {inline(each)}" for key, each in value.items()) + "}"
    return f"[{', '.join(map(inline, value))}]" if isinstance(value, list) else json.dumps(value)


def amended(block):
    """The file that the block amends, with the block's tables in place of its own."""
    base = tomllib.loads(Path(block.options["amends"]).read_text("utf-8"))
    for key in block.options.get("without", "").split():
        del base[key]
    return "".join(f"{key} = {inline(value)}\n" for key, value in (base | tomllib.loads(block.text)).items())


def run_block(block, names):
    path = Path(block.options.get("title", f"example.{block.language}"))
    path.write_text(amended(block) if "amends" in block.options else block.text, "utf-8")
    lines = block.text.replace("\\\n", " ").splitlines()
    match block.language:
        case "sh":
            for line in lines:
                run_line(line)
        case "ini":
            (start,) = (line for line in lines if line.startswith("ExecStart="))
            run_line(start.removeprefix("ExecStart="))
        case "python":
            exec(compile(block.text, path.resolve(), "exec"), names)
        case "toml":
            load_toml(path)
        case "csv":
            open_tables(path, lines[0].split(","))
        case other:
            assert other == "text", f"nothing here runs a block of {other!r}"


@pytest.mark.usefixtures("folder")
def test_the_examples_run(page, read_page):
    if page.name == "README.zh-CN.md":
        ours, english = (
            {tuple(shlex.split(line, comments=True)) for block in each.blocks for line in block.text.splitlines()}
            for each in (page, read_page("README.md"))
        )
        assert ours <= english
        return
    names = {}
    for block in page.blocks:
        try:
            run_block(block, names)
        except Exception as error:
            error.add_note(f"In the block at {page.name}:{block.line}")
            raise


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize(
    ("name", "right", "wrong", "complaint"),
    [
        ("design", "--set damping", "--set dampin", "dampin"),
        ("design", "--scheduler", "--scheduler x --cluster", "--cluster"),
        ("python", "result.succeeded", "result.succeded", "succeded"),
        ("design", "start_speed", "start_sped", "start_sped"),
        ("landing", "max_advance", "max_advanse", "max_advanse"),
        ("control-room", "--host", "--hots", "--hots"),
    ],
)
def test_a_broken_example_fails(read_page, name, right, wrong, complaint):
    block = next(block for block in read_page(f"docs/{name}.md").blocks if right in block.text)
    with pytest.raises(Exception, match=complaint):
        run_block(replace(block, text=block.text.replace(right, wrong)), {})
