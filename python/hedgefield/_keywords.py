"""Gives a call the generated keywords: for a type checker, for completion, and in `help()`.

A call takes a parameter's name as a keyword, so its `**changes` cannot be a closed TypedDict. Instead its
type is a union of its own signature and a generated one, and a type checker holds a call to both.
"""

from __future__ import annotations

import difflib
import functools
import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar, overload

from ._arrays import Whole, whole
from ._core import ModelError

Own = ParamSpec("Own")
Keys = ParamSpec("Keys")
Options = ParamSpec("Options")
T = TypeVar("T")
R = TypeVar("R", covariant=True)


class Call(Protocol[Own, R]):
    """The second form lets `**{"grid.resolution": 20}` pass, since only `**` could give its `_unpacked`."""

    @overload
    def __call__(self, /, *args: Own.args, **kwargs: Own.kwargs) -> R: ...
    @overload
    def __call__(self, /, *args: Any, _unpacked: object, **kwargs: Any) -> R: ...


class Copier(Protocol[Keys]):
    """A method that returns its own class."""

    def __get__(self, instance: T, owner: object = None) -> Call[Keys, T]: ...


class UnknownKeyword(ModelError):
    """Its arguments are the keyword, and those that it could have been."""

    def __str__(self) -> str:
        word, *known = self.args
        hint = did_you_mean(word, known) or "`help()` lists the options, and `to_dict()` a model's parameters"
        return f"there is no option or parameter `{word}`; {hint}"


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """The hint, if any of the known words is near."""
    names = {name.lower(): name for name in known}
    near = difflib.get_close_matches(word.lower(), names, 1, cutoff=0.7)
    return f"did you mean `{names[near[0]]}`?" if near else ""


@functools.cache
def meanings(generated: Any) -> dict[str, str]:
    """What each name in a generated class or signature means."""
    hints = inspect.get_annotations(generated).items()
    return {name: hint.__metadata__[0] for name, hint in hints if hasattr(hint, "__metadata__")}


def with_listing(docstring: str | None, title: str, entries: Mapping[str, str]) -> str:
    lines = [f"  {name}: {meaning}" for name, meaning in entries.items()]
    return "\n".join([inspect.cleandoc(docstring or ""), "", f"{title}:", *lines])


def checked(generated: Any, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that are not None, under their names in Rust. Counts become integers."""
    for word in options.keys() - meanings(generated):
        raise UnknownKeyword(word)
    counts = {word for word in options if generated.__annotations__[word].__origin__ == Whole | None}
    given = ((word, value) for word, value in options.items() if value is not None)
    return {word.removesuffix("_"): whole(word, value) if word in counts else value for word, value in given}


def _taking(*generated: Any) -> Callable[[Any], Any]:
    def decorate(call: Callable[..., Any]) -> Callable[..., Any]:
        signature = inspect.signature(call)
        *own, rest = signature.parameters.values()
        entries = {name: entry for each in generated for name, entry in meanings(each).items()}
        named = [argument.name for argument in own if argument.kind is not argument.POSITIONAL_ONLY]
        unlisted = (name for name in entries if name not in signature.parameters)
        more = [inspect.Parameter(name, rest.KEYWORD_ONLY, default=None) for name in unlisted]

        @functools.wraps(call)
        def hinting(*args: Any, **keywords: Any) -> Any:
            try:
                return call(*args, **keywords)
            except UnknownKeyword as unknown:
                raise UnknownKeyword(*unknown.args, *named, *entries) from None

        hinting.__doc__ = with_listing(call.__doc__, "Keywords", entries)
        vars(hinting)["__signature__"] = signature.replace(parameters=[*own, *more, rest])
        return hinting

    return decorate


def documented(generated: object) -> Callable[[T], T]:
    """For a call whose own signature is typed in full, as by `Unpack`."""
    return _taking(generated)


def function(keys: Callable[Keys, None]) -> Callable[[Callable[Own, T]], Call[Own, T] | Call[Keys, T]]:
    return _taking(keys)


def method(
    keys: Callable[Keys, None],
) -> Callable[[Callable[Concatenate[Any, Own], T]], Call[Own, T] | Call[Keys, T]]:
    return _taking(keys)


def request(
    options: Callable[Options, None], keys: Callable[Keys, None]
) -> Callable[[Callable[Concatenate[Any, Own], T]], Call[Own, T] | Call[Options, T] | Call[Keys, T]]:
    """For a method that takes options of its own beside the model's keys."""
    return _taking(options, keys)


def copier(keys: Callable[Keys, None]) -> Callable[[object], Copier[Keys]]:
    return _taking(keys)


def constructor(keys: Callable[Keys, None]) -> Callable[[object], Callable[Keys, None]]:
    """For the first overload of an `__init__`, which cannot be a union."""
    return lambda _: keys
