"""The package as Griffe reads it from source, cut down to what is promised.

A member or a constructor appears if `surface.txt` pins it. Readers cannot import private base
classes and type aliases, so those are replaced by what they stand for.
"""

import dataclasses
import pkgutil
import re
from pathlib import Path

import attrs
import griffe

ROOT = Path(__file__).parents[1]
SURFACE = ROOT / "tests/promises/surface.txt"
PINS = re.findall(r"^(?:async )?([\w.]+):([\w.]+)(\(?)", SURFACE.read_text(), re.M)
NAMES = {name for _, name, _ in PINS}
CALLABLE = {name for _, name, bracket in PINS if bracket}

# Private types that would say less to a reader if they were spelt out.
PLAINER = {
    "Stages": "Pipeline | list[Stage]",
    "StageList": "Sequence[Stage]",
    "SettingValues | SettingsWithPool": "SettingValues",
    "SettingsWithPool": "SettingValues",
    "json_query.JsonMatches": "JsonMatches",
    "page_metadata.Metadata": "Metadata",
    "FollowOptions": "RequestOptions",
    "FormOptions": "RequestOptions",
    "Metrics": "ChaserMetrics",
    "Queryable": "Response | Selector",
}


def load() -> griffe.Module:
    """Nothing else is read, so that no member comes from a version of Python or of a library."""
    package = griffe.load("chaser_trio", search_paths=[ROOT], allow_inspection=False)
    pinned = [package.modules_collection[f"{at}.{name}"] for at, name, _ in PINS if "." not in name]
    for each in dict.fromkeys(map(resolved, pinned)):
        if isinstance(each, griffe.Class):
            _trim(each)
        _spell_out_types(each)
    return package


def resolved(thing: griffe.Object | griffe.Alias) -> griffe.Object:
    return thing.final_target if thing.is_alias else thing


def _trim(cls: griffe.Class) -> None:
    if any("attrs." in str(decorator.value) for decorator in cls.decorators):
        _read_attrs_fields(cls)
    elif "dataclass" in cls.labels:
        _say_fields_once(cls)
    for name in ("__new__", "__init__"):  # it may lie in a base class that is left out below
        if name in cls.all_members:
            cls.members["__init__"] = resolved(cls.all_members[name])
    for name, member in list(cls.members.items()):
        is_constructor = name == "__init__" and cls.name in CALLABLE
        if not is_constructor and (name.startswith("_") or f"{cls.name}.{name}" not in NAMES):
            del cls.members[name]
        elif member.is_attribute:
            member.value = member.value if _is_worth_showing(member.value) else None
    cls.bases = [base for base in cls.bases if not str(base).startswith("Generic[")]
    ancestors = cls.mro()
    if ancestors and ancestors[0].name not in NAMES:
        public = [each for each in ancestors if each.name in NAMES][:1]
        cls.bases = [griffe.ExprName(each.name, each.parent) for each in public]


def _is_worth_showing(value: str | griffe.Expr | None) -> bool:
    """A literal is, but not the code that works out a value."""
    return not isinstance(value, griffe.Expr) or not any(
        isinstance(part, griffe.ExprName) for part in value
    )


def _read_attrs_fields(cls: griffe.Class) -> None:
    """Griffe reads source, where it sees neither these defaults nor the constructor."""
    parameters = griffe.Parameters(griffe.Parameter("self"))
    fields = attrs.fields(pkgutil.resolve_name(cls.path))
    for field in sorted(fields, key=lambda field: field.kw_only):
        cls.members[field.name].value, default = None, _default_of(field)
        kind = "keyword-only" if field.kw_only else "positional or keyword"
        if field.init:
            parameters.add(
                griffe.Parameter(field.alias, kind=griffe.ParameterKind(kind), default=default)
            )
    if "__init__" not in cls.members:
        cls.set_member("__init__", griffe.Function("__init__", parameters=parameters))


def _say_fields_once(cls: griffe.Class) -> None:
    """As for attrs, the constructor shows the defaults, and the members show the types."""
    for parameter in cls.parameters:
        if parameter.name in cls.members:
            parameter.annotation = cls.members[parameter.name].value = None


def _default_of(field: attrs.Attribute) -> str | None:
    if field.default is attrs.NOTHING:
        return None
    if isinstance(field.default, frozenset):
        return "{" + ", ".join(map(repr, sorted(field.default))) + "}"
    is_plain = isinstance(field.default, str | bytes | int | float | tuple | None)
    return repr(field.default) if is_plain else "..."


def _spell_out_types(thing: griffe.Object) -> None:
    modules = thing.modules_collection
    if isinstance(thing, griffe.Function):
        for form in thing.overloads or [thing]:
            form.returns = _spelt_out(form.returns, modules)
            for parameter in form.parameters:
                parameter.annotation = _spelt_out(parameter.annotation, modules)
    elif isinstance(thing, griffe.Attribute):
        thing.annotation = _spelt_out(thing.annotation, modules)
    for member in thing.members.values():
        _spell_out_types(member)


def _spelt_out(part: object, modules: griffe.ModulesCollection) -> object:
    """An annotation, or a part of one, with each private alias replaced by its value."""
    if isinstance(part, griffe.Expr) and str(part) in PLAINER:
        return PLAINER[str(part)]
    if isinstance(part, griffe.ExprName):
        if part.name in NAMES or not part.canonical_path.startswith("chaser_trio."):
            return part
        alias = modules[part.canonical_path]
        is_alias = alias.is_attribute and alias.parent.is_module
        if is_alias and "TypeVar" not in str(alias.value):
            return _spelt_out(alias.value, modules)
    elif isinstance(part, griffe.Expr):
        inner = {field.name: getattr(part, field.name) for field in dataclasses.fields(part)}
        return type(part)(**{name: _spelt_out(each, modules) for name, each in inner.items()})
    elif isinstance(part, list):
        return [_spelt_out(each, modules) for each in part]
    return part
