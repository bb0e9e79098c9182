"""Components that are looked up by name: the built-in ones, and those that other packages install."""

from collections.abc import Callable, Iterable
from importlib.metadata import EntryPoint, entry_points
from typing import Any, Protocol

from fstrack.exceptions import InputError, format_cause, make_unknown_name_error
from fstrack.utils.formatting import format_list


class Named(Protocol):
    @property
    def name(self) -> str: ...


class Registry[Component: Named]:
    """The selectors or the models, by name.

    Parameters
    ----------
    kind : str
        "selector" or "model". Plugins use the entry-point group `fstrack.<kind>s`.
    coerce : callable
        `coerce(value, name)` converts a user's object to a component. `name` is None unless it is a plugin.
    """

    def __init__(self, kind: str, coerce: Callable[[Any, str | None], Component]) -> None:
        self.kind = kind
        self.coerce = coerce
        self.builtin: dict[str, Component] = {}

    def register(self, component: Component) -> None:
        self.builtin[component.name] = component

    def list_names(self) -> list[str]:
        return [*self.builtin, *sorted(self._find_plugins().keys() - self.builtin.keys())]

    def is_builtin(self, component: Component) -> bool:
        return self.builtin.get(component.name) is component

    def get(self, value: Any) -> Component:
        """Return the component for `value`, which is a name or a user's object."""
        if not isinstance(value, str):
            return self.coerce(value, None)
        if value.lower() in self.builtin:
            return self.builtin[value.lower()]
        plugins = self._find_plugins()
        if value not in plugins:
            raise make_unknown_name_error(self.kind, value, self.list_names())
        try:
            return self.coerce(plugins[value].load(), value)
        except Exception as error:
            raise InputError(f"Installed {self.kind} {value!r} cannot be loaded: {format_cause(error)}") from error

    def get_all(self, values: Iterable[Any]) -> list[Component]:
        components = [self.get(value) for value in values]
        names = [component.name for component in components]
        if duplicates := sorted({name for name in names if names.count(name) > 1}):
            raise InputError(f"{self.kind}s has {format_list(duplicates)} more than once; each needs a unique name.")
        return components

    def _find_plugins(self) -> dict[str, EntryPoint]:
        return {entry_point.name: entry_point for entry_point in entry_points(group=f"fstrack.{self.kind}s")}
