"""Bytes to a `Cluster`. Raw dicts end here."""
