"""How many items a whole crawl has given, for `min_items`."""

from typing import Any

from chaser_trio.pipeline.stage import Resume, StatefulStage


class ItemCount(StatefulStage):
    """Counts over all the runs of a pass. `count` is None if one of them ran without it."""

    count: int | None = None

    def restore(self, resume: Resume) -> None:
        """Go back to the committed count."""
        is_unknown = resume.state is None and resume.resumed and resume.pass_number == 1
        self.count = None if is_unknown else resume.state or 0

    def process(self, item: Any) -> object:
        """Count the item."""
        if self.count is not None:
            self.count += 1
        return item

    def checkpoint(self) -> object:
        """The count."""
        return self.count
