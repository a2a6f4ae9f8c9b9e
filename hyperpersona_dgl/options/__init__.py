"""The options of every command, each declared once as a field of a frozen dataclass.

A command's dataclass gives its `Study` method a signature and a docstring, gives the command line its flags, and is
the argument that the command's service receives. To add an option, add a field. Groups that several commands share,
such as `ReadOptions`, are base classes. This package imports nothing heavy, so that `hp --help` starts quickly.
"""
