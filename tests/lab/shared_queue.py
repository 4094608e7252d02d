"""A pytest plugin for sandboxes that run side by side: each file's tests run in the one that reaches the file first."""

import os
from itertools import groupby, zip_longest
from pathlib import Path


def pytest_runtestloop(session):
    # pytest's own loop reports a file that could not be collected.
    if session.testsfailed:
        return None
    for file, group in groupby(session.items, lambda item: item.nodeid.partition("::")[0]):
        try:
            Path(os.environ["GPU_LAB_QUEUE"], file).mkdir(parents=True)
        except FileExistsError:
            continue
        items = list(group)
        for item, following in zip_longest(items, items[1:]):
            session.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
    return True
