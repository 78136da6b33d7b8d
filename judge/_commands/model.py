"""How the user names a model: by a name with options after commas, a `Model`, a `Stub` or a function."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

from judge._commands.checking import pairs
from judge._core import InputError, arg, suggest
from judge._json import Json
from judge._models.function import FunctionModel, Stub
from judge._models.prices import Price
from judge._models.spec import DEFAULT_LOCAL, LOCAL, SCRIPTED, UNNAMED, ModelSpec, kind_of
from judge._rubric.front_matter import checked_params
from judge._scorers.own.fingerprint import fingerprint

_NEXT_OPTION = re.compile(r",\s*(?=[\w.-]+\s*=)")
_OPTIONS = ("base_url", "key_env", "price", "label")
_CREDENTIAL = re.compile(
    r"api.?key|^key$|authori[sz]ation|secret|password|(access|auth|bearer).?token|headers$", re.I
)
KEY_ADVICE = "Put a key in OPENAI_API_KEY, or name its variable after the model, as in NAME,key_env=MY_KEY."
_PARAM = "param."


@dataclass(frozen=True)
class Model:
    """One judge with settings of its own, for `model=` or `fallback_model=`.

    In the shell it is `--model NAME,base_url=URL,key_env=VARIABLE,price=IN,OUT,param.KEY=VALUE,label=LABEL`.

    Args:
        name: The model's name at its endpoint. For a function, any name: its replies are cached under it, for as
            long as its source stays the same.
        base_url: Its endpoint. The default is the run's.
        key_env: The environment variable that holds its key. The run's own key goes to the run's host alone.
        api_key: The key itself, or a function that gives it, in place of `key_env`.
        param: Its request settings, which outrank the run's and the rubric's.
        price: Dollars per million tokens, in and out.
        label: What results call it. Two judges with the same name need one.
        function: Answers in place of an endpoint. It may be `async`. It gets a list of chat messages, and any
            request settings that it has parameters for, and returns the reply's text or a chat completion.
    """

    name: str
    _: KW_ONLY
    base_url: str | None = None
    key_env: str | None = None
    api_key: str | Callable[[], str] | None = field(default=None, repr=False)
    param: Mapping[str, Any] | None = None
    price: str | tuple[float, float] | None = None
    label: str | None = None
    function: Callable[..., Any] | None = None


AnyModel = str | Model | Stub | Callable[..., Any]


def no_model(needed_by: str) -> InputError:
    endpoint = f"on an OpenAI-compatible endpoint, with {arg('base_url', 'URL')} and OPENAI_API_KEY"
    ways = {
        arg("model", "NAME"): f"{endpoint} (or set JUDGE_MODEL)",
        arg("model", "local"): "the embedded judge, which needs no key or server; for trying the tool",
        arg("model", "stub"): "a test double, whose scores mean nothing",
    }
    lines = (f"  {way:<15} {meaning}" for way, meaning in ways.items())
    return InputError(f"{needed_by} needs a model. Name one in any of three ways:", *lines)


def spec_of(given: Any, concurrency: int) -> ModelSpec:
    """Raises InputError. `concurrency` is how many calls of a function may run at once."""
    if isinstance(given, Stub):
        return ModelSpec(SCRIPTED, SCRIPTED, "stub", function=given)
    if callable(given):
        given = Model(UNNAMED + getattr(given, "__name__", type(given).__name__).strip("<>"), function=given)
    model = _parsed(given) if isinstance(given, str) else given
    if not isinstance(model, Model) or not isinstance(model.name, str) or not model.name.strip():
        raise no_model(arg("model"))
    for option in ("base_url", "key_env", "api_key", "label"):
        if not isinstance(value := getattr(model, option), str | None) and not (
            option == "api_key" and callable(value)
        ):
            raise InputError(f"`{option}` of `{model.name}` takes text, not a {type(value).__name__}.")
    name = LOCAL + DEFAULT_LOCAL if model.name in ("local", LOCAL) else model.name.strip()
    kind = kind_of(name) if model.function is None else "function"
    if kind == "function" and not callable(model.function):
        raise InputError(
            f"`{name}` needs a function, which only Python can give: judge.Model(NAME, function=...)."
        )
    if kind != "endpoint" and (model.base_url or model.key_env or model.api_key):
        raise InputError(f"`{name}` runs in this process, so it takes no URL or key.")
    if model.key_env and not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", model.key_env):
        raise InputError(
            f"`key_env` of `{name}` takes the name of an environment variable, not the key itself."
        )
    return ModelSpec(
        name=name,
        label=model.label or name,
        kind=kind,
        params=params_of(model.param),
        base_url=model.base_url,
        has_own_url=bool(model.base_url),
        key_env=model.key_env,
        key=model.api_key,
        price=price_of(model.price),
        function=FunctionModel(model.function, concurrency) if callable(model.function) else None,
        code=fingerprint(model.function, with_state=False) if model.function else None,
    )


def at_url(given: Any, url: str) -> Any:
    """A model as the user named it, with this URL as its own unless it has one or needs none."""
    model = _parsed(given) if isinstance(given, str) else given
    needs_url = isinstance(model, Model) and spec_of(model, 1).kind == "endpoint" and not model.base_url
    return replace(model, base_url=url) if needs_url else given


def _parsed(text: str) -> Model:
    name, *items = _NEXT_OPTION.split(text)
    options: Json = {}
    params: list[str] = []
    for item in items:
        key, _, value = (part.strip() for part in item.partition("="))
        if key.startswith(_PARAM):
            params.append(item.removeprefix(_PARAM))
        elif (key := key.replace("-", "_")) in _OPTIONS and key not in options:
            options[key] = value
        else:
            advice = f"{suggest(key, _OPTIONS)} A request setting is written {_PARAM}{key}=VALUE."
            advice = KEY_ADVICE if _CREDENTIAL.search(key) else advice
            problem = "is given twice. Keep one." if key in options else f"is unknown. {advice}"
            raise InputError(f"{arg('model', name)}: the option `{key}` {problem}")
    return Model(name, param=params_of(params), **options)


def params_of(given: Any) -> Json:
    """Request settings from a dict, or from KEY=VALUE texts whose values are JSON where they can be."""
    params = pairs(given, "param", "KEY=VALUE")
    for key, text in () if isinstance(given, Mapping) else params.items():
        try:
            params[key] = json.loads(text, parse_constant=str)
        except ValueError:
            if text.lstrip().startswith(("{", "[")):
                raise InputError(
                    f"{arg('param', key)}: {text} is not JSON. Quote it for the shell."
                ) from None
    if secret := next(filter(_CREDENTIAL.search, params), None):
        raise InputError(
            f"{arg('param', secret)}: a run folder keeps its request settings, so none may hold a key. {KEY_ADVICE}"
        )
    try:
        return checked_params(params)
    except ValueError as error:
        raise InputError(f"{arg('param')} {error}.") from None


def price_of(given: Any) -> Price | None:
    if given is None:
        return None
    try:
        prices = [
            float(part) for part in (given.replace("$", "").split(",") if isinstance(given, str) else given)
        ]
    except (TypeError, ValueError):
        prices = []
    if len(prices) != 2 or not all(0 <= price < math.inf for price in prices):
        raise InputError(
            f"{arg('price', given)}: give dollars per million tokens as IN,OUT, such as 0.15,0.60."
        )
    return Price.given(*prices)
