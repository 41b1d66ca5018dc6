"""The parameters cell as a schema: which names a chapter takes, and how each is checked.

A name that a config knows gets that config's check, and its plural takes a list of such values.
Any other name is the chapter's own, and is read as a value of its default's kind.
"""

from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, PlainValidator, TypeAdapter, ValidationError

from lossbook.chapter import notebooks
from lossbook.chapter.notebooks import COMPUTED
from lossbook.chapter.own_values import read_like
from lossbook.chapter.parameters import Parameters, singular
from lossbook.core import fields, files
from lossbook.core.config import Config, parts
from lossbook.core.errors import InputError, check_names, explain

FINITE = ConfigDict(allow_inf_nan=False)
# Those that are about the chapter, and not about its runs.
COMMON = {
    "demos": bool,
    "out_dir": fields.Maybe[fields.AnyPath],  # type: ignore[misc]
    "figure_format": Literal["png", "pdf", "svg"],
}


class Schema:
    """`own` are the settings of the notebook's own losses, which ours must not judge.

    A running notebook has yet to define its losses, so it gives None. Any name that might be
    theirs is then checked when the configs are made.
    """

    def __init__(self, defaults: Mapping[str, Any], own: Collection[str] | None = None) -> None:
        self.defaults = {name: value for name, value in defaults.items() if value is not COMPUTED}
        self._declared = dict(defaults)
        self._config, known = self._match(own)
        known |= COMMON
        self._own = [name for name in defaults if name not in known]
        for name in self._own:
            known[name] = Annotated[Any, PlainValidator(partial(read_like, defaults[name]))]
        names = [*defaults, "demos"]  # Sweeps set it, whether or not the chapter has any.
        self._kinds = {name: TypeAdapter(known[name], config=FINITE) for name in names}

    @classmethod
    def of(cls, notebook: Path) -> Self:
        defaults = {name: line.default for name, line in notebooks.declared(notebook).items()}
        return cls(defaults, notebooks.own_settings(notebook))

    def check_names(self, names: Collection[str]) -> None:
        check_names(names, self._kinds, "parameter")

    def json_schema(self, name: str) -> dict[str, Any]:
        """What a parameter takes, as far as JSON Schema can say it."""
        return self._kinds[name].json_schema()

    def check(self, values: Mapping[str, Any]) -> Parameters:
        """The defaults changed by `values`, or an error that names each bad one."""
        self.check_names(values)
        checked, problems = {}, []
        for name, value in (self.defaults | dict(values)).items():
            try:
                checked[name] = self._kinds[name].validate_python(value)
            except ValidationError as error:
                problems.append(str(explain(error, name)))
        if problems:
            raise InputError("\n".join(problems))
        parameters = Parameters(checked, self._config, self._own)
        parameters.unused()  # Makes the configs, which check the settings against each other.
        _check_out_dir(checked)
        return parameters

    def _match(self, own: Collection[str] | None) -> tuple[type[Config] | None, dict[str, Any]]:
        """The config that fits the declared defaults best, and the kinds of the known names."""
        offers = {part.Config: self._kinds_from(part.Config, own) for part in parts().values()}
        fitting = {config: self._fitting(kinds) for config, kinds in offers.items()}
        # Of two that fit as well, the one with more settings is the more general.
        ranked = sorted(offers, key=lambda c: (len(fitting[c]), len(c.model_fields)))
        best, known = ranked[-1], {}
        for config in ranked:  # A chapter may train with a second part too, as for its `steps`.
            for name, kind in fitting[config].items():
                if own is not None and name not in own and _is_number(self._declared[name]):
                    known[name] = kind
        known |= offers[best]
        for name in known.keys() - fitting[best].keys():
            if name in ("loss", "losses"):  # It names a loss of the notebook's.
                del known[name]
        return best if fitting[best] else None, known

    def _kinds_from(self, config: type[Config], own: Collection[str] | None) -> dict[str, Any]:
        kinds = config.kinds()
        if own is not None:
            names = {*self._declared, *map(singular, self._declared)}
            kinds |= config.loss_kinds(names - set(own))
        found = {}
        for name in self._declared:
            if name in kinds:
                found[name] = kinds[name]
            elif singular(name) in kinds:
                found[name] = fields.Some[kinds[singular(name)]]  # type: ignore[misc]
        return found

    def _fitting(self, kinds: dict[str, Any]) -> dict[str, Any]:
        """Those whose declared default is of that kind."""
        return {name: kind for name, kind in kinds.items() if _accepts(kind, self._declared[name])}


def _accepts(kind: Any, value: Any) -> bool:
    try:
        TypeAdapter(kind, config=FINITE).validate_python(value)
    except ValidationError:
        return value is COMPUTED
    return True


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float)


def _check_out_dir(checked: Mapping[str, Any]) -> None:
    out_dir = checked.get("out_dir")
    for name, path in checked.items():
        is_input = isinstance(path, Path) and name != "out_dir"
        if out_dir and is_input and files.inside(out_dir, path):
            raise InputError(f"out_dir must be outside {name}, or figures would count as images")
