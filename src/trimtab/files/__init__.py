"""Reading what users write and writing what they keep: tables, settings, expressions, safe writes, errors."""
