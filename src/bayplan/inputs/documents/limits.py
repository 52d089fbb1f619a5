"""Limits far above real use, past which a file is refused before it exhausts stack or memory."""

MAX_DEPTH = 200
TOO_DEEP = f"values are nested more than {MAX_DEPTH} levels deep"

MAX_ALIASED_VALUES = 5_000_000
"""In one file, counting every value each time an alias repeats it."""

MAX_REPEATED_KEYS_REPORTED = 20
"""For one document."""
