"""A throw-away copy of apt's state, in which repositories can be tried without touching the node."""

import glob
import os
import shutil
from typing import List

from .shell import Output, read, run

# Hooks would write stamps and databases outside the copy.
HOOKS = ("APT::Update::Pre-Invoke", "APT::Update::Post-Invoke", "APT::Update::Post-Invoke-Success")


class ScratchApt:
    def __init__(self, folder: str, leave_out: List[str]) -> None:
        self.folder = folder
        # apt downloads as an unprivileged user.
        os.chmod(folder, 0o755)
        copied = {
            "lists": "/var/lib/apt/lists/*_*",
            "sources": "/etc/apt/sources.list.d/*",
            "preferences": "/etc/apt/preferences.d/*",
        }
        for name, pattern in copied.items():
            os.mkdir(self.path(name))
            os.chmod(self.path(name), 0o755)
            for file in glob.glob(pattern):
                if os.path.isfile(file) and file not in leave_out:
                    shutil.copy2(file, self.path(name))
        os.mkdir(self.path("cache"))
        settings = {
            "Dir::State::Lists": self.path("lists"),
            "Dir::Etc::SourceParts": self.path("sources"),
            "Dir::Etc::PreferencesParts": self.path("preferences"),
            "Dir::Cache": self.path("cache"),
            "Dir::Log": self.path("cache"),
            "APT::Update::Error-Mode": "any",
            "Acquire::Retries": "1",
            "Acquire::http::Timeout": "30",
        }
        lines = [f'{name} "{value}";' for name, value in settings.items()] + [f"#clear {hook};" for hook in HOOKS]
        self.write("apt.conf", "\n".join(lines) + "\n")

    def path(self, name: str) -> str:
        return os.path.join(self.folder, name)

    def write(self, name: str, text: str) -> str:
        with open(self.path(name), "w", encoding="utf-8") as file:
            file.write(text)
        os.chmod(self.path(name), 0o644)
        return self.path(name)

    def run(self, program: str, *words: str) -> Output:
        return run([program, "-c", self.path("apt.conf"), *words], timeout=600)

    def download(self, url: str, name: str) -> Output:
        """Through apt, so that its proxy, certificates and auth.conf apply."""
        done = self.run("/usr/lib/apt/apt-helper", "download-file", url, self.path(name))
        return done if done.rc else Output(0, read(self.path(name)) or "", "")
