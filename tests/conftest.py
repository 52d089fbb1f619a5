"""Keeps the whole suite, and every process that it starts, away from real AWS and real clusters.

This runs on import, before any test module or fixture can make a client.
"""

import os

from tests.isolation import isolate

isolate(os.environ)
