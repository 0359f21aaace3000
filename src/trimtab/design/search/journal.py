"""Every evaluation, stored as it ends. A search is deterministic, so one that was killed replays these to resume."""

import json
import threading
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from trimtab.files.errors import InputError, NoAnswerError
from trimtab.search.budget import log

NAME = "unfinished.jsonl"
_KIND, _VERSION = "trimtab design evaluations", 1
_ENTRY = TypeAdapter(tuple[str, str | list[list[float]]])


def _entry(line: bytes) -> tuple[str, Any] | None:
    """None for a damaged line, whose design is then simulated again."""
    try:
        return _ENTRY.validate_python(json.loads(line))
    except ValueError:
        return None


class Journal:
    """A line of JSON that says what was simulated, and then one for each question and its answer."""

    def __init__(self, folder: Path | None = None, fingerprint: str = "") -> None:
        self._answers: dict[str, Any] = {}
        self._path, self._lock = folder and folder / NAME, threading.Lock()
        if not self._path:
            return
        header = json.dumps({"kind": _KIND, "version": _VERSION, "problem": fingerprint})
        content = self._path.read_bytes() if self._path.exists() else b""
        if content and not content.startswith(header[: len(_KIND) + 10].encode()):
            raise InputError(f"{self._path}: trimtab did not write this. Move it, or choose another --out.")
        *lines, torn = content.split(b"\n")
        if lines[:1] == [header.encode()]:
            self._answers = dict(filter(None, map(_entry, lines[1:])))
        if self._answers:
            log.info(f"Resuming from {len(self._answers):,} stored evaluations")
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._file = self._path.open("ab", buffering=0)
        self._file.truncate(len(content) - len(torn) if self._answers else 0)
        self._file.write(b"" if self._answers else header.encode() + b"\n")

    def __enter__(self) -> "Journal":
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        """A run that found no answer is over. Its failures must not be replayed once their cause is mended."""
        if self._path:
            self._file.close()
        if isinstance(error, NoAnswerError):
            self.finish()

    def get(self, question: str) -> Any:
        return self._answers.get(question)

    def put(self, question: str, answer: Any) -> None:
        with self._lock:
            self._answers[question] = answer
            if self._path:
                self._file.write(json.dumps([question, answer]).encode() + b"\n")

    def finish(self) -> None:
        """Once the result is written there is nothing to resume, and a model's other files may change unseen."""
        if self._path:
            self._path.unlink()
