"""Settings for the whole process, which the command line may make and a library may not. Each yields to the user's."""

import os
from contextlib import suppress

from platformdirs import user_cache_path

_CACHE_BYTES = 2**28


def set_up_libraries() -> None:
    """This takes effect only before NumPy and JAX are imported."""
    # trimtab solves many small systems. On a busy machine, OpenBLAS's threads wait on each other for most of the time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    with suppress(OSError, RuntimeError):  # with no home to write in, JAX compiles on every run
        cache = user_cache_path("trimtab")
        cache.mkdir(mode=0o700, parents=True, exist_ok=True)  # JAX runs what it finds there
        if os.access(cache, os.W_OK):
            os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache / "jax"))
            os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(_CACHE_BYTES))
            os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.05")
