from pathlib import Path


def is_running(pid):
    """An orphan that has exited stays a zombie where no init process collects it."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False
