"""The one way from selectors to rows."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import attrs

from chaser_trio.errors import SettingsError
from chaser_trio.extract.query.selector import Selector, check_css
from chaser_trio.extract.templates.fields import ALL, check_query, text_of, values_of

if TYPE_CHECKING:
    from chaser_trio.response import Response


def _copy(fields: Mapping[str, str]) -> dict[str, str]:
    return dict(fields)


@attrs.frozen
class Template:
    """Selectors that turn a page into rows, as `--field` and `--each` do.

    A malformed query or a field with no name raises a `ChaserError`.
    """

    fields: dict[str, str] = attrs.field(converter=_copy)
    """A CSS query for each name. A name that ends in `[]` takes a list of all matches.

    A query that ends in `::number`, `::date` or `::url` gives what that method of `Selector` does.
    """
    each: str | None = attrs.field(default=None, kw_only=True)
    """A row for each match of this query, within which the fields are looked for."""

    def __attrs_post_init__(self) -> None:
        if self.each is not None:
            check_css(self.each)
        for name, query in self.fields.items():
            if not name.removesuffix(ALL):
                raise SettingsError(f"the field for {query!r} needs a name")
            if name + ALL in self.fields:
                raise SettingsError(f"{name!r} and {name + ALL!r} name the same field")
            check_query(query)

    @classmethod
    def learn(cls, response: "Response", values: Mapping[str, object]) -> Self:
        """A template that gives these texts of the page, which are named as in `fields`.

        If they are of one entry in a list, it gives all the entries. A name that ends in `[]`
        takes a list of texts. A text may be typed loosely: in another case, as `6.75` for `£6.75`,
        or only its start. Raises a `ChaserError` that names a value which it cannot find.
        """
        from chaser_trio.extract.templates.learning import learn

        lesson = learn(response, values)
        return cls(lesson.fields, each=lesson.each)

    def rows(self, response: "Response") -> list[dict[str, Any]]:
        """A dict for each match of `each`, or else one for the page.

        Only HTML and converted documents have rows.
        A field is the text of its first match, or None. With no fields, a row has only `text`.
        """
        if not response._parsed.has_tree:
            return []
        scopes = response.css(self.each) if self.each else [response.selector]
        return [self._row(scope) for scope in scopes]

    def _row(self, scope: Selector) -> dict[str, Any]:
        if not self.fields:
            return {"text": text_of(scope)}
        row: dict[str, Any] = {}
        for name, query in self.fields.items():
            values = values_of(scope, query)
            row[name.removesuffix(ALL)] = list(values) if name.endswith(ALL) else next(values, None)
        return row
