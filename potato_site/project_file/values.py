"""Types for the values of a project file. Each reports its own faults, under the key that holds it."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, SecretStr, ValidationInfo

VARIABLE = re.compile(r"\$\{(\w+)\}")


def shorthand(key: str) -> BeforeValidator:
    """Let a single value stand for the mapping `{key: value}`. It gives clearer errors than a union."""
    return BeforeValidator(
        lambda value: value if isinstance(value, dict | BaseModel | None) else {key: value}
    )


def _with_file(step: Callable[[Any, Any], Any]) -> Callable[[Any, ValidationInfo], Any]:
    return lambda value, info: value if info.context is None else step(value, info.context)


def _expand(value: Any, file: Any) -> Any:
    def look_up(match: re.Match[str]) -> str:
        if file.environment is None:
            raise ValueError(f"{match[0]} is filled in only for a file given on the command line")
        if not file.environment.get(match[1]):
            raise ValueError(f"the environment variable {match[1]} is not set")
        return file.environment[match[1]]

    return VARIABLE.sub(look_up, str(value)) if type(value) in (str, int) else value


def _input_file(path: Path, file: Any) -> Path:
    found = file.inside(path)
    if not found.is_file():
        raise ValueError(f"there is no file {path} in {file.root}")
    file.inputs.add(found)
    return found


def _scheme_name(name: str, file: Any) -> str:
    if file.scheme_names and name not in file.scheme_names:
        raise ValueError(f"there is no scheme {name!r}; the schemes are {', '.join(file.scheme_names)}")
    return name


# Text in which ${NAME} is replaced by that environment variable.
Expanded = Annotated[str, BeforeValidator(_with_file(_expand))]
Secret = Annotated[SecretStr, BeforeValidator(_with_file(_expand))]
# An absolute path under task_dir. An InputFile also exists, and a change to it makes a load worth while.
Inside = Annotated[Path, AfterValidator(_with_file(lambda path, file: file.inside(path)))]
InputFile = Annotated[Path, AfterValidator(_with_file(_input_file))]
SchemeName = Annotated[str, AfterValidator(_with_file(_scheme_name))]
# Text that may be a bare true or false, as a label can be.
Word = Annotated[str, BeforeValidator(lambda value: str(value).lower() if isinstance(value, bool) else value)]
