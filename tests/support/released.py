"""Release 1.0, out of git's history."""

from lab.paths import PROJECT, RUN
from lab.processes import LabError, run

RELEASE, FOLDER = "a07f5ec", RUN / "released"


def unpack():
    archive = RUN / "released.tar"
    try:
        # The lab runs as root, and the clone may be a user's.
        run("git", "-c", f"safe.directory={PROJECT}", "-C", PROJECT, "archive", f"--output={archive}", RELEASE)
    except LabError as error:
        raise LabError(f"{error}\nThis needs commit {RELEASE}. In a shallow clone: git fetch --unshallow") from None
    FOLDER.mkdir()
    run("tar", "--extract", f"--file={archive}", f"--directory={FOLDER}")
    return FOLDER
