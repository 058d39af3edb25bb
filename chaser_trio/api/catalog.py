"""Which trappers a request may run. A module's source is checked before it is imported."""

import ast
import re
import sysconfig
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

from msgspec import Struct

from chaser_trio import urls
from chaser_trio.api.models import REQUEST_SETTINGS, CrawlRequest, Refused
from chaser_trio.errors import ChaserError
from chaser_trio.no_code.markdown_rows import MarkdownRows
from chaser_trio.no_code.trapper import no_code_trapper
from chaser_trio.policy.addresses import is_private
from chaser_trio.policy.outcome import describe
from chaser_trio.settings.fields import SettingValues
from chaser_trio.trappers.driver import UNTRUSTED
from chaser_trio.trappers.trapper import Trapper

_REFERENCE = re.compile(r"((?:\w+\.)*\w+)[:.](\w+)")
_INSTALLED = {"site-packages", "dist-packages"}


class Catalog(Struct, frozen=True, kw_only=True):
    """Makes the trapper and the settings for a request. It imports modules, so it blocks."""

    project: Path
    allowed_modules: Sequence[str] = ()
    allow_private: bool = False

    def check(self, request: CrawlRequest) -> None:
        """Raise `Refused` unless the request may run."""
        if request.trapper:
            for field in sorted(
                request.model_fields_set - {"trapper", "changes", *REQUEST_SETTINGS}
            ):
                if getattr(request, field):
                    raise Refused(field, "cannot be given together with trapper")
            self._trapper_class(request.trapper)
        else:
            self._no_code(request)

    def trapper(self, request: CrawlRequest) -> Trapper:
        """A new instance of the request's trapper, for one run."""
        return self._trapper_class(request.trapper)() if request.trapper else self._no_code(request)

    def settings(self, request: CrawlRequest) -> SettingValues:
        """The request's settings. A project's `allow_private` holds only for its own trappers."""
        settings = request.settings()
        if not (request.trapper or self.allow_private):
            settings["allow_private"] = False
        return settings

    def _no_code(self, request: CrawlRequest) -> Trapper:
        if not request.urls:
            raise Refused("urls", "give at least one URL, or a trapper")
        for host in (urls.parse(url).hostname for url in request.urls):
            if is_private(host) and not self.allow_private:
                raise Refused("urls", f"{host} is private, and the server has no --allow-private")
        if {*request.key_names} - {*(columns := _columns(request))}:
            raise Refused("changes", f"name one of the items' fields: {', '.join(columns)}")
        if request.each and request.sections:
            raise Refused("each", "an item is made of each match or of each section, not both")
        if request.max_chars and not request.sections:
            raise Refused("max_chars", "cuts sections further, so it needs sections")
        markdown = None
        try:
            if request.markdown or request.sections:
                markdown = MarkdownRows(sections=request.sections, max_chars=request.max_chars)
        except ChaserError as error:
            raise Refused("markdown", str(error)) from None
        try:
            trapper = no_code_trapper(
                request.urls,
                fields=request.fields,
                each=request.each,
                allow=[re.escape(text) for text in request.include],
                deny=[re.escape(text) for text in request.exclude],
                sitemap=request.sitemap,
                markdown=markdown,
            )
        except ChaserError as error:
            raise Refused("fields", str(error)) from None
        if not self.allow_private:
            setattr(trapper, UNTRUSTED, True)
        return trapper

    def _trapper_class(self, reference: str) -> type[Trapper]:
        if not (match := _REFERENCE.fullmatch(reference)):
            raise Refused("trapper", "write it as module:Class")
        module, name = match.groups()
        try:
            if not any(f"{module}.".startswith(f"{each}.") for each in self.allowed_modules):
                self._check_source(module, name)
            found = getattr(import_module(module), name, None)
        except Refused:
            raise
        except (Exception, SystemExit) as error:
            cause = urls.without_password(describe(error))
            raise Refused("trapper", f"cannot import {module}: {cause}") from None
        if not (isinstance(found, type) and issubclass(found, Trapper)):
            raise Refused("trapper", f"{reference} is not a subclass of Trapper")
        return found

    def _check_source(self, module: str, name: str) -> None:
        """Refuse a module that does not define the class, since importing a script runs it."""
        file = _file_of(module)
        if not (file and self._is_own(file)):
            raise Refused("trapper", f"the project has no module {module}; see --allow-module")
        body = ast.parse(file.read_bytes(), file.name).body
        if not any(isinstance(s, ast.ClassDef) and s.name == name and s.bases for s in body):
            raise Refused("trapper", f"{module} does not define a trapper class {name}")

    def _is_own(self, file: Path) -> bool:
        return (
            file.is_relative_to(self.project)
            and not _INSTALLED.intersection(file.parts)
            and not file.is_relative_to(Path(sysconfig.get_path("stdlib")).resolve())
        )


def _columns(request: CrawlRequest) -> list[str]:
    """The fields of a job with no code that can tell its items apart."""
    named = [name.removesuffix("[]") for name in request.fields]
    of_sections = ["id"] if request.sections else []
    return ["url", *of_sections, *(named or ["text" if request.each else "title"])]


def _file_of(module: str) -> Path | None:
    """The source that an import would run. `find_spec("a.b")` itself would import `a`."""
    top, *parts = module.split(".")
    spec = find_spec(top)
    for part in parts:
        if not (spec and spec.submodule_search_locations):
            return None
        spec = PathFinder.find_spec(part, list(spec.submodule_search_locations))
    origin = (spec and spec.origin) or ""
    return Path(origin).resolve() if origin.endswith(".py") else None
