"""How many threads or processes to work with."""


def usable() -> int:
    """The cores that this process may use, under its affinity and its container's quota."""
    import loky

    return loky.cpu_count()
