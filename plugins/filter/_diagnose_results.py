# Copyright: the gpufleet.nvidia maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any

from ..plugin_utils._ansible.plain import plain
from ..plugin_utils._diagnosis import diagnose
from ..plugin_utils._diagnosis.results import printed

DOCUMENTATION = r"""
name: _diagnose_results
short_description: Private. Explain what failed tasks printed
description: Used for the run's summary. It quotes nothing, so it is safe with no_log. It may change in any release.
author: The gpufleet.nvidia maintainers (@gpufleet)
options:
  _input:
    description: Results of tasks. Those that did not fail are ignored.
    type: list
    elements: dict
    required: true
"""


def diagnose_results(results: Any) -> list[dict[str, str]]:
    # The collection's own messages already say what to do, and a guess from their words would only mislead.
    return diagnose("\n".join(printed(plain(results))), may_guess=False)


class FilterModule:
    def filters(self) -> dict[str, Any]:
        return {"_diagnose_results": diagnose_results}
