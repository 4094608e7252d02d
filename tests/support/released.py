"""Release 1.0, out of git's history."""

from lab.paths import PROJECT, RUN
from lab.processes import LabError, run

RELEASE = "a07f5ec"


def unpack():
    folder, archive = RUN / "released", RUN / "released.tar"
    try:
        # The lab runs as root, and the clone may be a user's.
        run("git", "-c", f"safe.directory={PROJECT}", "-C", PROJECT, "archive", f"--output={archive}", RELEASE)
    except LabError as error:
        raise LabError(f"{error}\nThis needs commit {RELEASE}. In a shallow clone: git fetch --unshallow") from None
    folder.mkdir()
    run("tar", "--extract", f"--file={archive}", f"--directory={folder}")
    return folder
