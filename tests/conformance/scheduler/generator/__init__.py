"""Seeded random clusters and pods, as plain manifests. It imports nothing of bayplan."""
