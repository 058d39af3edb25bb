"""The service's secret, for `serve` and `watch`."""

import re
from typing import Annotated

from cyclopts import Parameter

from chaser_trio.errors import SettingsError

Token = Annotated[str | None, Parameter(env_var="CHASER_TOKEN")]


def check_token(token: str | None) -> None:
    """It must fit in a header."""
    if token and not re.fullmatch(r"[!-~]+", token):
        raise SettingsError("the token must be printable ASCII, with no space or line break")
