"""python -m vm: fill the cache, before the sandbox cuts the network off."""

import sys

from lab.processes import LabError

from . import image

if __name__ == "__main__":
    try:
        image.ensure()
    except LabError as error:
        sys.exit(f"lab: {error}")
