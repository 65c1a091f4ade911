"""How a method becomes an operation of the socket, and the arguments that several share."""

from collections.abc import Awaitable, Callable
from typing import Any, ClassVar, TypeVar, get_type_hints

import msgspec

from skillmemd.errors import BadRequest

Method = Callable[[Any, Any], Awaitable[object]]
_Method = TypeVar("_Method", bound=Method)


class Handlers:
    """A family of operations."""

    #: By the operation's name: its method, and the type of its arguments.
    operations: ClassVar[dict[str, tuple[Method, Any]]]

    def __init_subclass__(cls) -> None:
        marked = (method for method in vars(cls).values() if hasattr(method, "operation"))
        cls.operations = {one.operation: (one, get_type_hints(one)["request"]) for one in marked}


def operation(name: str) -> Callable[[_Method], _Method]:
    """Serve `name` by this method. Its parameter `request` gives the arguments' type."""

    def mark(method: _Method) -> _Method:
        vars(method)["operation"] = name
        return method

    return mark


class NoArguments(msgspec.Struct, frozen=True):
    pass


class InFolder(msgspec.Struct, frozen=True):
    dir: str | None = None


class Named(msgspec.Struct, frozen=True):
    """One skill or several, under either key."""

    skill: str | tuple[str, ...] = ()
    skills: str | tuple[str, ...] = ()

    def names(self) -> list[str]:
        given = ((v,) if isinstance(v, str) else v for v in (self.skill, self.skills))
        if names := [name for some in given for name in some]:
            return names
        raise BadRequest("No skill was named. Give `skills`, a list of names.")
