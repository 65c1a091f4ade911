"""What to do about a file or folder that the system will not let us read."""

import errno
import os
import sys


def cure_for(error: OSError, usual: str = "Make it readable.") -> str:
    # File modes give EACCES. macOS gives EPERM for Documents, Desktop, iCloud and other disks.
    if sys.platform != "darwin" or error.errno != errno.EPERM:
        return usual
    import psutil

    # The grant goes to the program that really runs, which may not be `sys.executable`.
    return (
        f"macOS keeps it private. Add {psutil.Process().exe()} under System Settings > Privacy & "
        "Security > Full Disk Access, then run `skillmemctl stop` and `skillmemctl start`."
    )


def denial_of(folder: str) -> str:
    """Empty unless the folder is denied to us. It would then pass for one with no project."""
    try:
        os.scandir(folder).close()
    except OSError as error:
        if isinstance(error, PermissionError):
            return (
                f"Cannot read {folder}: {error.strerror}. Its project and its skills are not "
                f"seen. {cure_for(error)}"
            )
    return ""
