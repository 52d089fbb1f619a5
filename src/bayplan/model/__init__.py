"""Frozen, typed values that every other layer shares. Nothing here reads or writes anything."""
