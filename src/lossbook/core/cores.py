"""How many cores this process may fill."""

import os

import joblib


def cores() -> int:
    """All the physical ones, unless a sweep or a user has shared them out by OMP_NUM_THREADS."""
    return int(os.environ.get("OMP_NUM_THREADS") or joblib.cpu_count(only_physical_cores=True))
