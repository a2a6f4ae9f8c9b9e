"""Write a bundled example file, so that the tutorials need no clone of the repository."""

from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path

from hyperpersona_dgl.exceptions import OptionError
from hyperpersona_dgl.options.output import ExampleOptions
from hyperpersona_dgl.services.output_path import open_output_path
from hyperpersona_dgl.storage.store import Store


def write_example(store: Store, options: ExampleOptions) -> Path:
    """Copy the example `options.name` to `options.output`, by default under its own name, and return that path."""
    examples = _find_examples()
    if options.name not in examples:
        raise OptionError(f'Unknown example "{options.name}". The examples are {", ".join(sorted(examples))}.')
    output_path = Path(options.output or f"{options.name}.csv")
    with open_output_path(store, output_path, [".csv"], options.force) as temp_path:
        temp_path.write_bytes(examples[options.name].read_bytes())
    return output_path


def _find_examples() -> dict[str, Traversable]:
    """Return data/sample.csv and each data/example-NAME.csv, by name."""
    return {
        file.name.removeprefix("example-").removesuffix(".csv"): file
        for file in (files("hyperpersona_dgl") / "data").iterdir()
        if file.name == "sample.csv" or file.name.startswith("example-")
    }
