"""Settings for the whole process, which the command line may make and a library may not. A user's variables win."""

import atexit
import gc
import os
import stat
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

_CACHE_BYTES = 2**28


def set_up_libraries() -> None:
    """This takes effect only before NumPy and JAX are imported."""
    # Searching the libraries' own objects for cycles, as they load and again at exit, takes a fifth of a short command.
    gc.set_threshold(50_000, 20)
    atexit.register(gc.freeze)
    # trimtab solves many small systems. On a busy machine, OpenBLAS's threads wait on each other for most of the time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # The size limit would evict from a cache of the user's own, and fails on entries that were stored without one.
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ and (cache := _private_cache()):
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(cache / "jax")
        os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(_CACHE_BYTES))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.05")


def _private_cache() -> Path | None:
    """A folder that only this user can write in, since JAX runs what it finds there. Without one, it compiles anew."""
    with suppress(OSError, RuntimeError):
        cache = user_cache_path("trimtab")
        cache.mkdir(mode=0o700, parents=True, exist_ok=True)
        found = cache.stat()
        shared = os.name == "posix" and (found.st_uid != os.getuid() or found.st_mode & stat.S_IWOTH)
        if os.access(cache, os.W_OK) and not shared:
            return cache
    return None
