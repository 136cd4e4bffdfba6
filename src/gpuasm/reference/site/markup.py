"""The site's templates. They escape all that they are given."""

from functools import cache

import jinja2

from gpuasm import __version__
from gpuasm.reference import phrases, wording


@cache
def template(name: str) -> jinja2.Template:
    return _environment().get_template(name)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals |= {"version": __version__, "phrases": phrases, "wording": wording}
    return environment
