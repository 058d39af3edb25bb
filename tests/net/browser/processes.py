"""The processes of one test's browser, known by the temporary folder that the test gave them."""

import os
from contextlib import suppress
from pathlib import Path

from tests.support.machine import wait_until


class Processes:
    def __init__(self, folder):
        self.folder = Path(folder)

    def commands(self):
        """Chromium overwrites its environment, but names its profile in every command line."""
        found, mark = {}, os.fsencode(self.folder)
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                command = (process / "cmdline").read_bytes()
                is_driver = b"run-driver" in command and mark in (process / "environ").read_bytes()
                if is_driver or b"--user-data-dir=" + mark in command:
                    found[int(process.name)] = command
        return found

    def of_kind(self, kind):
        def kind_of(command):
            if b"--type=" in command:
                return command.partition(b"--type=")[2].replace(b"\0", b" ").split()[0].decode()
            return "driver" if b"run-driver" in command else "browser"

        return [pid for pid, command in self.commands().items() if kind_of(command) == kind]

    def signal(self, kind, number):
        pids = self.of_kind(kind)
        assert pids
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    def wait_until_gone(self):
        wait_until(lambda: not self.commands(), "Chromium to end", 20)

    def profiles(self):
        return list(self.folder.glob("playwright*"))
