"""Waiting for a condition, so that no test depends on the machine's speed."""

import time


def wait_for(condition, *, timeout=30.0):
    """The first true value that `condition` returns."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            code = getattr(condition, "__code__", None)
            where = f"{code.co_filename}:{code.co_firstlineno}" if code else condition
            raise AssertionError(f"after {timeout} s, still {value!r}: {where}")
        time.sleep(0.02)
    return value
