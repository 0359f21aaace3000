"""Turn an engineer's own file into a better decision. See `trimtab.plant`, `.design` and `.landing`."""
