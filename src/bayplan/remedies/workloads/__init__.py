"""Remedies that change a workload, or what selects its pods."""
