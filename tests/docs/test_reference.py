"""The reference pages against the code, and the links between pages."""

import inspect
import re
from importlib import import_module

import pytest
from pydantic import BaseModel
from typer.main import get_command

from trimtab.cli import app
from trimtab.files import errors

MODULES = {name: import_module(f"trimtab.{name}") for name in ["plant", "design", "landing", "learn"]}
PUBLIC = [f"{job}.{name}" for job, module in MODULES.items() for name in getattr(module, "__all__", [])] + [
    f"errors.{name}" for name, value in vars(errors).items() if inspect.isclass(value) and issubclass(value, Exception)
]


def resolve(name):
    module, *path = name.split(".")
    value = (MODULES | {"errors": errors})[module]
    for part in path:
        value = getattr(value, part)
    return value


def rows(page):
    """Of the tables, the rows that start with code: that code, and the other cells."""
    found = re.findall(r"^\| `([^`]+)` \|(.*)\|$", page.prose, re.MULTILINE)
    return {code: [cell.strip() for cell in cells.split("|")] for code, cells in found}


def codes(text):
    return set(re.findall(r"`([^`]+)`", text))


def fields(model):
    return {*model.model_fields, *model.model_computed_fields}


def signature(value):
    """As the page writes it, with no types."""
    parameters = inspect.signature(value).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return str(inspect.Signature(bare)).replace("'", '"')


def commands(command, words=()):
    yield " ".join(words), command
    for name, child in getattr(command, "commands", {}).items():
        yield from commands(child, (*words, name))


def test_every_public_name_has_a_docstring_of_its_own():
    assert [name for name in PUBLIC if not (resolve(name).__doc__ or "").strip()] == []


def test_every_public_name_is_on_the_python_page(read_page):
    listed = {code.partition("(")[0] for code in rows(read_page("docs/python.md"))}
    assert {".".join(name.split(".")[:2]) for name in listed} == set(PUBLIC)
    assert listed >= set(PUBLIC)


def test_the_python_page_has_the_real_signatures_and_fields(read_page):
    for code, cells in rows(read_page("docs/python.md")).items():
        value = resolve(name := code.partition("(")[0])
        assert cells[-1].endswith("."), f"{name} needs a sentence"
        if inspect.isclass(value) and issubclass(value, BaseModel):
            listed, parent = codes(cells[0]), value.__base__
            if parent.__name__ in listed:
                listed = listed - {parent.__name__} | fields(parent)
            assert listed == fields(value), name
        elif inspect.isclass(value) and issubclass(value, Exception):
            assert codes(cells[0]) == {parent.__name__ for parent in value.__bases__}
        elif callable(value):
            assert code == name + signature(value)


def test_the_commands_page_has_each_command_with_its_real_options(read_page):
    page = read_page("docs/commands.md")
    listed = {re.sub(r" \[?[A-Z].*", "", code): codes(cells[0]) for code, cells in rows(page).items()}
    real = {}
    for name, command in commands(get_command(app)):
        options = {option for each in command.params for option in each.opts if option.startswith("--")}
        if hasattr(command, "commands"):
            assert all(option in page.prose for option in options)
        else:
            assert listed.get(name) == options - {"--json"}, name
            assert "--json" in options, "the page says that every command takes it"
            real[name] = options
    assert {name for name in listed if name.split()[0] in MODULES} <= set(real)


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", page.prose, re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_resolve(page, read_page):
    for link in re.findall(r"\]\((?!https?://)([^)]+)\)", page.prose):
        file, _, anchor = link.partition("#")
        target = page.path.parent / file if file else page.path
        assert target.exists(), link
        assert not anchor or anchor in anchors(read_page(target)), link


def test_the_readme_lists_every_page(page, read_page):
    if page.name != "README.md" and f"]({page.name})" not in read_page("README.md").prose:
        pytest.fail(f"README.md has no link to {page.name}")
