"""Do once, in Ansible's main process, what each task would otherwise repeat.

That process imports an action before it forks a worker for each host and task. What a worker loads ends with it.
Only code and the roles' specs are loaded here: nothing of a host, the cluster or the user's variables.
"""

from __future__ import annotations

import gc
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ...module_utils._kube.api import libraries
from .._planner import extensions
from .._settings import settings


def _specs() -> None:
    settings.read([], lambda _name: None, Path(), features=extensions.settings_types())


def _client() -> object:
    # Newer releases load these on first use.
    return libraries.kubernetes().client.ApiClient, libraries.kubernetes().dynamic.DynamicClient


def for_workers(*more: Callable[[], object]) -> None:
    for load in (_specs, _client, *more):
        # The task that needs it says what is wrong.
        with suppress(Exception):
            load()
    # The collector writes to each object that it visits, and a worker would have to copy all their pages.
    gc.freeze()
