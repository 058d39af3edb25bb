"""Items as JSON Lines."""

from chaser_trio.pipeline.stage import Resume
from chaser_trio.pipeline.stores.append_file import AppendFile
from chaser_trio.pipeline.stores.encoding import item_json
from chaser_trio.pipeline.stores.file_store import FileStore
from chaser_trio.pipeline.stores.parts import part_path


class JsonlStore(FileStore[bytes]):
    """Writes each item as one line of JSON, in UTF-8, exactly once.

    NaN and infinity become `null`. If the file has data that this crawl did not write, `if_exists`
    says whether to append to it, overwrite it or refuse it.
    """

    def _new_output(self, resume: Resume) -> AppendFile:
        path = part_path(self.path, resume.worker)
        return AppendFile(path, durable=resume.durable, newline=b"\n")

    def _add(self, item: object) -> None:
        line = item_json(item) + b"\n"
        self._hold(line, len(line))
