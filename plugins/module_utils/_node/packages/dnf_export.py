"""What an export needs of dnf 4 and 5."""

import configparser
import contextlib
import glob
import os
import re
import shutil
from typing import Dict, List, Set, Tuple

from ..shell import NodeError, last_lines, read, run, which
from . import rpm_state
from .dnf_manager import DnfTrial, install_words, parse_list
from .manager import CHANGE_SECONDS, QUERY_SECONDS, Unresolvable, Wanted

# dnf looks for these below the root that it installs to.
SETTINGS = (
    "/etc/os-release",
    "/etc/dnf/vars/*",
    "/etc/yum/vars/*",
    "/etc/dnf/modules.d/*",
    "/etc/dnf/modules.defaults.d/*",
)
# dnf takes $releasever from the package that provides one of these.
RELEASE = ("system-release(releasever)", "system-release")


def _is_on(value: str) -> bool:
    return value.strip().lower() in ("1", "true", "yes", "on")


class DnfExport(DnfTrial):
    def __init__(self, folder: str, leave_out: List[str], released: Set[str]) -> None:
        if not which("dnf"):
            raise Unresolvable("packages_not_exported", "yum")
        super().__init__(folder, leave_out, released)
        self.root = self.path("root")
        self.has_download_command = True

    def forget_all_but(self, names: Set[str]) -> Set[str]:
        """From now on dnf works on a root that has nothing but a copy of rpm's records of these. Returns them."""
        database = run(["rpm", "--eval", "%{_dbpath}"]).out.strip()
        shutil.copytree(database, self.root + database, ignore=shutil.ignore_patterns("__db.*", "*-shm", ".*.lock"))
        for file in (file for pattern in SETTINGS for file in glob.glob(pattern) if os.path.isfile(file)):
            os.makedirs(self.root + os.path.dirname(file), exist_ok=True)
            shutil.copyfile(file, self.root + file)
        # So that the repositories' metadata is not downloaded again.
        os.makedirs(self.root + self.folder)
        os.symlink(self.path("state"), self.root + self.path("state"))
        providers = run(["rpm", "--query", "--queryformat", "%{NAME}\\n", "--whatprovides", *RELEASE]).out
        kept = {*names, *providers.splitlines(), "gpg-pubkey"}
        others = sorted(set(run(["rpm", "--query", "--all", "--queryformat", "%{NAME}\\n"]).out.split()) - kept)
        only_records = ["--justdb", "--nodeps", "--noscripts", "--notriggers", "--noplugins", "--allmatches"]
        done = run(["rpm", "--root", self.root, "--erase", *only_records, *others], QUERY_SECONDS) if others else None
        if done and done.rc:
            raise NodeError(f"Cannot edit a copy of rpm's database:\n{last_lines(done.text)}")
        self.options.append("--installroot=" + self.root)
        return kept

    def tied_to(self, names: Set[str]) -> Set[str]:
        """The host's other packages that are built from the same sources, or are needed only beside one of these."""
        listing = run(["rpm", "--query", "--all", "--queryformat", "%{NAME} %{SOURCERPM}\\n"]).out
        sources = dict(re.findall(r"(?m)^(\S+) (\S+\.rpm)$", listing))
        wanted = {sources[name] for name in names if name in sources}
        tied = {name for name, source in sources.items() if source in wanted}
        needs = run(["rpm", "--query", "--all", "--queryformat", "[%{=NAME} %{REQUIRENAME}\\n]"]).out
        for owner, needed, condition in re.findall(r"(?m)^(\S+) \(+([^\s()]+).* if (.*)\)$", needs):
            if needed in sources and names & {owner, *re.findall(r"[^\s()]+", condition)}:
                tied.add(needed)
        return tied - names

    def describe(self, packages: Wanted) -> Dict[str, str]:
        """createrepo_c reads all that it needs from the files."""
        return {}

    def download_packages(self, packages: Wanted) -> str:
        """Returns the folder. dnf 4 without its core plugins can only download their dependencies as well."""
        folder = self.path("files")
        os.makedirs(folder, exist_ok=True)
        if self.has_download_command:
            words = ["download", *("--arch=" + name for name in rpm_state.architectures()), *map("-".join, packages)]
            done = self._run("-y", *words, "--destdir=" + folder, timeout=CHANGE_SECONDS)
            self.has_download_command = "No such command" not in done.text
        if not self.has_download_command:
            words = [*install_words(packages), "--downloadonly"]
            done = self._run("-y", *words, "--destdir=" + folder, timeout=CHANGE_SECONDS)
        if done.rc:
            raise Unresolvable("repository_unusable", last_lines(done.err or done.out, 8))
        return folder

    def require_signed(self, files: Dict[Tuple[str, str], str]) -> None:
        """Wherever an installation would. `dnf download` does not check."""
        listing = self._run("-y", "list", "--showduplicates", *sorted({name for name, _version in files})).out
        origins = {(name, full): origin for name, full, origin in parse_list(listing, rpm_state.architectures())}
        settings = self._repositories()
        checked = {}
        for package, file in files.items():
            own = {**settings.get("main", {}), **settings.get(origins.get(package, ""), {})}
            if _is_on(own.get("pkg_gpgcheck", own.get("gpgcheck", ""))):
                checked[file] = rpm_state.expand(own.get("gpgkey", ""), rpm_state.host_variables())
        for url in sorted(set(" ".join(checked.values()).replace(",", " ").split())):
            # The host may have imported it already.
            with contextlib.suppress(Unresolvable):
                run(["rpm", "--root", self.root, "--import", self.write("key.asc", self.download(url))])
        unsigned = rpm_state.untrusted(sorted(checked), self.root)
        if unsigned:
            raise Unresolvable("signature_invalid", ", ".join(map(os.path.basename, unsigned)))

    def _repositories(self) -> Dict[str, Dict[str, str]]:
        parser = configparser.RawConfigParser(strict=False)
        for text in [self.config, *map(read, glob.glob(self.path("repos/*.repo")))]:
            with contextlib.suppress(configparser.Error):
                parser.read_string(text or "")
        return {rpm_state.expand(name, rpm_state.host_variables()): dict(parser[name]) for name in parser.sections()}
