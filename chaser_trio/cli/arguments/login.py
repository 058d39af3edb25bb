"""The flags that log in, for `crawl` and `check`. No message here repeats a field's value."""

from pathlib import Path
from typing import Annotated

import attrs
from cyclopts import Group, Parameter

from chaser_trio.cli.arguments.seeds import seed_url
from chaser_trio.errors import SettingsError
from chaser_trio.no_code.form_login import FormLogin
from chaser_trio.sessions.session import Session


@Parameter(name="*", group=Group("Logging in", sort_key=1), negative=(), show_default=False)
@attrs.frozen(kw_only=True, eq=False, repr=False)
class LoginFlags:
    """Where to log in, and with what."""

    login: Annotated[
        str | None,
        Parameter(metavar="URL", help="Submit this page's login form, and again when it expires."),
    ] = None
    login_field: Annotated[
        tuple[str, ...],
        Parameter(metavar="NAME=VALUE", help="A field of that form; NAME=@FILE reads the value."),
    ] = ()
    logged_out: Annotated[
        str | None,
        Parameter(metavar="CSS", help="A page with a match shows that the session is over."),
    ] = None

    def session(self) -> Session | None:
        """None without `--login`."""
        if bool(self.login) != bool(self.login_field):
            raise SettingsError("--login URL and --login-field NAME=VALUE go together")
        if not self.login:
            if self.logged_out is not None:
                raise SettingsError("--logged-out CSS needs --login URL")
            return None
        login = FormLogin(seed_url(self.login), dict(map(_field, self.login_field)))
        return Session(login, logged_out=self.logged_out)


def _field(text: str) -> tuple[str, str]:
    name, sign, value = text.partition("=")
    if not (name and sign):
        raise SettingsError("--login-field takes NAME=VALUE or NAME=@FILE")
    if not value.startswith("@") or value.startswith("@@"):
        return name, value.removeprefix("@")
    try:
        return name, Path(value[1:]).expanduser().read_text("utf-8-sig").rstrip("\r\n")
    except OSError as error:
        cause = f"{error.strerror}; a value that starts with @ is written with @@"
    except UnicodeDecodeError:
        cause = "it is not saved as UTF-8"
    raise SettingsError(f"cannot read the file of --login-field {name}: {cause}")
