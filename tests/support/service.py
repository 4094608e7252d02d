"""A Node's side of its maintenance, which only notes what it is asked."""

from types import SimpleNamespace

from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.maintenance.orders import Claim

from .runner import Runner


class Service:
    """The calls named in `failing` raise. In `seen`, "!" marks one that was given a failure's reason."""

    def __init__(self, failing="", is_unfinished=False):
        self.failing, self.seen, self.order = failing.split(), [], {"node": "a"}
        self.kube = SimpleNamespace(runner=Runner())
        self.found = Claim(is_stale=False, is_unfinished=is_unfinished, is_touched=is_unfinished)

    def __getattr__(self, name):
        def call(reason="", _cause=""):
            self.seen.append(name + "!" * bool(reason))
            if name in self.failing:
                raise RuntimeError(f"No {name}.")

        return call
