"""Which trappers a request may run. A module's source is checked before it is imported."""

import ast
import re
import sysconfig
from collections.abc import Mapping, Sequence
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

from msgspec import Struct

from chaser_trio import urls
from chaser_trio.api.models import REQUEST_SETTINGS, CrawlRequest, Refused
from chaser_trio.errors import ChaserError
from chaser_trio.no_code.extraction import KINDS, Extraction
from chaser_trio.no_code.markdown_rows import MarkdownRows
from chaser_trio.no_code.trapper import no_code_trapper
from chaser_trio.policy.addresses import is_private
from chaser_trio.policy.outcome import describe
from chaser_trio.runtime.annotations import signature_of
from chaser_trio.settings.fields import SettingValues
from chaser_trio.trappers.driver import UNTRUSTED
from chaser_trio.trappers.trapper import Trapper

_REFERENCE = re.compile(r"((?:\w+\.)*\w+)[:.](\w+)")
_OF_ANY_JOB = {"changes", "schedule", "timezone", "notify", *REQUEST_SETTINGS}
_INSTALLED = {"site-packages", "dist-packages"}


class Catalog(Struct, frozen=True, kw_only=True):
    """Makes the trapper and the settings for a request. It imports modules, so it blocks."""

    project: Path
    allowed_modules: Sequence[str] = ()
    allow_private: bool = False

    def check(self, request: CrawlRequest) -> None:
        """Raise `Refused` unless the request may run."""
        if request.trapper:
            for field in sorted(request.model_fields_set - {"trapper", "arguments", *_OF_ANY_JOB}):
                if getattr(request, field):
                    raise Refused(field, "cannot be given together with trapper")
            _check_arguments(self._trapper_class(request.trapper), request.arguments)
        elif request.arguments:
            raise Refused("arguments", "are for a trapper, and none is given")
        else:
            self._no_code(request)

    def trapper(self, request: CrawlRequest) -> Trapper:
        """A new instance of the request's trapper, for one run."""
        if request.trapper:
            trapper = self._trapper_class(request.trapper)(**request.arguments)
        else:
            trapper = self._no_code(request)
        if not self._is_trusted(request):
            setattr(trapper, UNTRUSTED, True)
        return trapper

    def settings(self, request: CrawlRequest) -> SettingValues:
        """The request's settings. A project's `allow_private` holds only for its own trappers."""
        settings = request.settings()
        if not self._is_trusted(request):
            settings["allow_private"] = False
        if request.scroll:
            settings["browser"] = True
        return settings

    def _is_trusted(self, request: CrawlRequest) -> bool:
        """Whether its seeds may be private. A trapper may make seeds of its arguments."""
        return self.allow_private or bool(request.trapper and not request.arguments)

    def _no_code(self, request: CrawlRequest) -> Trapper:
        if not request.urls:
            raise Refused("urls", "give at least one URL, or a trapper")
        for host in (urls.parse(url).hostname for url in request.urls):
            if is_private(host) and not self.allow_private:
                raise Refused("urls", f"{host} is private, and the server has no --allow-private")
        names = columns(request)
        if request.extract != "records" and {*request.key_names} - {*names}:
            raise Refused("changes", f"name one of the items' fields: {', '.join(names)}")
        if request.extract and request.each:
            raise Refused("each", "extract finds the items by itself, so leave this empty")
        if request.extract == "records" and (request.markdown or request.sections):
            raise Refused("extract", "Markdown is of a page, and records are entries of a list")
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
            return no_code_trapper(
                request.urls,
                fields=request.fields,
                each=request.each,
                allow=[re.escape(text) for text in request.include],
                deny=[re.escape(text) for text in request.exclude],
                sitemap=request.sitemap,
                markdown=markdown,
                scroll=request.scroll,
                documents=request.documents,
                marks_copies=True,
                extraction=Extraction(request.extract) if request.extract else None,
            )
        except ChaserError as error:
            raise Refused("fields", str(error)) from None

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


def columns(request: CrawlRequest) -> list[str]:
    """The fields of a job's items, as far as its request tells."""
    if request.trapper:
        return []
    named = [name.removesuffix("[]") for name in request.fields]
    if request.extract:
        named = [*(KINDS[request.extract].columns or ()), *named]
    elif not named:
        named = ["text"] if request.each else ["status", "title", "depth"]
    of_sections = ["id", "headings"] if request.sections else []
    of_markdown = ["markdown"] if request.markdown or request.sections else []
    return list(dict.fromkeys(["url", *named, *of_sections, *of_markdown]))


def _check_arguments(kind: type[Trapper], arguments: Mapping[str, str]) -> None:
    """`Trapper` sets any attribute that it is given, but those that steer a crawl are its own."""
    signature = signature_of(kind)
    built_in = [base for base in kind.__mro__ if base.__module__.startswith("chaser_trio.")]
    for name in sorted(arguments.keys() - signature.parameters.keys()):
        if any(hasattr(base, name) for base in built_in):
            raise Refused("arguments", f"{name} is for the trapper's own code to set")
    try:
        if arguments:
            signature.bind(**arguments)
    except TypeError as error:
        raise Refused("arguments", f"{kind.__name__}: {error}") from None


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
