"""How many cores this process may fill."""

import os

import joblib


def cores() -> int:
    """All the physical ones, unless a sweep or a user has shared them out by OMP_NUM_THREADS."""
    # As in OpenMP, the first of a list counts, and anything but a positive number is ignored.
    first = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if first.isdecimal() and int(first) > 0:
        return int(first)
    return joblib.cpu_count(only_physical_cores=True)
