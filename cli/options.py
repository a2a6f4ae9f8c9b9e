"""Build Click parameters from the option declarations, so that no option is declared twice."""

import inspect

import click

from hyperpersona_dgl.options.declaration import Argument, Parameter


def build_click_parameter(parameter: Parameter) -> click.Parameter:
    """Return the Click argument or option for a declared option."""
    option = parameter.option
    default = parameter.signature.default
    if isinstance(option, Argument) and option.cli_default is not None:
        default = option.cli_default
    is_required = default is inspect.Parameter.empty
    # Click distinguishes an absent default from None.
    settings = {} if is_required or default is None else {"default": default}

    if isinstance(option, Argument):
        if (option.metavar or "").endswith("..."):
            return click.Argument([parameter.name], required=False, nargs=-1, metavar=option.metavar)
        return click.Argument([parameter.name], required=is_required, metavar=option.metavar, **settings)

    hyphenated_name = parameter.name.replace("_", "-")
    flags = list(option.flags) or [f"--{hyphenated_name}"]
    if bool in parameter.types:
        if default:
            flags[-1] += f"/--no-{hyphenated_name}"
        return click.Option([*flags, parameter.name], is_flag=True, help=option.help, **settings)
    return click.Option(
        [*flags, parameter.name],
        type=_get_click_type(parameter),
        multiple=parameter.is_repeatable,
        required=is_required,
        metavar=option.metavar,
        help=option.help,
        show_default=True,
        **settings,
    )


def _get_click_type(parameter: Parameter) -> click.ParamType | type:
    if parameter.choices:
        return click.Choice(parameter.choices, case_sensitive=False)
    for scalar_type in (str, float, int):
        if scalar_type in parameter.types:
            return scalar_type
    return str
