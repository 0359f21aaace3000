import csv
import errno
import io
import os

import pytest

from trimtab.files.errors import InputError
from trimtab.files.output import csv_bytes, unguard, write_folder, write_new_file

OLD, NEW = {"a.json": b"old", "b.html": b"older"}, {"a.json": b"new", "b.html": b"newer"}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != ".trimtab"}


def failing(function, error, at_call):
    calls = iter(range(1, 100))

    def replacement(*arguments):
        if next(calls) == at_call:
            raise error
        return function(*arguments)

    return replacement


def test_own_results_are_replaced_and_removed(tmp_path):
    write_folder(tmp_path, OLD)
    write_folder(tmp_path, {"a.json": b"new", "b.html": None})
    assert contents(tmp_path) == {"a.json": b"new"}


@pytest.mark.parametrize("at_call", [1, 2, 3])
@pytest.mark.parametrize(
    ("error", "raised"),
    [(OSError(errno.ENOSPC, "No space left on device"), InputError), (KeyboardInterrupt, KeyboardInterrupt)],
)
def test_a_full_disk_or_an_interruption_keeps_the_earlier_result(tmp_path, monkeypatch, error, raised, at_call):
    write_folder(tmp_path, OLD)
    monkeypatch.setattr(os, "fsync", failing(os.fsync, error, at_call))
    with pytest.raises(raised):
        write_folder(tmp_path, NEW)
    assert contents(tmp_path) == OLD


@pytest.mark.parametrize("at_call", [1, 2, 3])
def test_an_interruption_between_renames_leaves_whole_files_that_can_be_replaced(tmp_path, monkeypatch, at_call):
    write_folder(tmp_path, OLD)
    monkeypatch.setattr(os, "replace", failing(os.replace, KeyboardInterrupt, at_call))
    with pytest.raises(KeyboardInterrupt):
        write_folder(tmp_path, NEW)
    assert all(content in (OLD[name], NEW[name]) for name, content in contents(tmp_path).items())
    write_folder(tmp_path, NEW)
    assert contents(tmp_path) == NEW


@pytest.mark.parametrize("earlier_run", [False, True])
@pytest.mark.parametrize("content", [b"new", None])
def test_foreign_and_edited_files_are_kept(tmp_path, earlier_run, content):
    if earlier_run:
        write_folder(tmp_path, OLD)
    (tmp_path / "b.html").write_bytes(b"my notes")
    before = contents(tmp_path)
    with pytest.raises(InputError, match="did not write this"):
        write_folder(tmp_path, {"a.json": b"new", "b.html": content})
    assert contents(tmp_path) == before


def test_a_file_to_edit_is_never_replaced(write):
    path = write("plant.toml", "mine")
    with pytest.raises(InputError, match="exists already"):
        write_new_file(path, b"draft")
    with pytest.raises(InputError, match="not a folder"):
        write_folder(path / "out", NEW)
    assert path.read_text() == "mine"


def test_formulas_stay_text_in_csv():
    names = ["=1+1", "+1", "-x", "@SUM(A1)", "'quoted"]
    header, row = csv.reader(io.StringIO(csv_bytes(names, [[-1.5, "=1+1"]]).decode()))
    assert (header, row) == ([f"'{name}" for name in names], ["-1.5", "'=1+1"])
    assert list(map(unguard, header)) == names
