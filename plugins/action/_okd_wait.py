"""Private. Wait for MachineConfigPools, and show their progress: a module could say nothing for an hour."""

from __future__ import annotations

import time
from typing import Any

from ..plugin_utils._ansible.action import Action

QUIET_SECONDS = 60


class ActionModule(Action):
    _requires_connection = True

    def act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        timeout = int(arguments.pop("timeout"))
        started = progressed = time.monotonic()
        last: str | None = None
        # A node that keeps going down and coming back is no progress.
        seen = set()
        is_away = False
        while True:
            seconds = min(QUIET_SECONDS, progressed + timeout - time.monotonic())
            news = self.module("_okd_pool_news", **arguments, last=last or "", seconds=seconds, after_outage=is_away)
            if news.get("failed"):
                return news
            if not news["awaited"] and not news["outage"]:
                return {}
            last, is_away, now = news["awaited"], bool(news["outage"]), time.monotonic()
            said = str(news["outage"] or last).rstrip(".")
            if last and last not in seen:
                seen.add(last)
                progressed = now
            elif now >= progressed + timeout:
                fix = "The cluster goes on by itself. Run again to wait longer, or raise gpu_okd_timeout."
                return {"failed": True, "msg": f"Nothing has moved for {timeout} seconds: {said}. {fix}"}
            self.show(f"[{int(now - started) // 60}:{int(now - started) % 60:02}] {said}")
