"""What five releases of the real operator did with given nodes and values, recorded against a real API server.

A case has `id`, `operator_version`, `values`, `objects` (what the cluster held) and `observed`. One that is
`sample_only` can end differently on another run.
"""

import json
import lzma
from pathlib import Path


def cases():
    with lzma.open(Path(__file__).parents[1] / "data/operator-cases.jsonl.xz", "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]
