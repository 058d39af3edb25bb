"""Reading a user's annotations, which may name what is imported only under `TYPE_CHECKING`.

From Python 3.14 such a name needs no quotes, and reading the annotations in the usual way raises.
"""

import inspect
import sys
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any, get_type_hints

written_annotations: Callable[[Any], dict[str, Any]]  # a class's own, or a function's
signature_of: Callable[[Any], inspect.Signature]

if sys.version_info >= (3, 14):
    from annotationlib import Format

    written_annotations = partial(inspect.get_annotations, format=Format.FORWARDREF)
    signature_of = partial(inspect.signature, annotation_format=Format.FORWARDREF)
else:
    written_annotations, signature_of = inspect.get_annotations, inspect.signature


def resolved(kind: type, name: str, written: object) -> object:
    """The annotation of a class's field, with `object` for each name that is not defined."""
    owner = next((base for base in kind.__mro__ if name in written_annotations(base)), kind)
    scope = getattr(sys.modules.get(owner.__module__), "__dict__", {})
    written = written_annotations(owner).get(name, written)
    field, stand_ins = SimpleNamespace(__annotations__={name: written}), dict[str, object]()
    while True:
        try:
            return get_type_hints(field, scope, stand_ins, include_extras=True)[name]
        except NameError as error:
            if not error.name or error.name in stand_ins:
                return object
            inner = vars(owner).get(error.name)
            stand_ins[error.name] = inner if isinstance(inner, type) else object
        except (TypeError, AttributeError, SyntaxError):  # as from `object[int]`
            return object
