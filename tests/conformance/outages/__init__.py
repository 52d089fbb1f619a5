"""Losses and drains on the real control plane, as the judge of `bayplan.outage` and `drain`."""
