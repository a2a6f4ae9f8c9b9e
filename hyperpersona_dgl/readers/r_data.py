"""Read a data frame that R saved with `saveRDS` or `save`."""

import io
import warnings
from pathlib import Path
from typing import Any

import pandas as pd

from hyperpersona_dgl.exceptions import InputError
from hyperpersona_dgl.readers.compression import decompress_file
from hyperpersona_dgl.readers.dataframe import check_text_size, read_dataframe
from hyperpersona_dgl.readers.excel import resolve_sheet_name
from hyperpersona_dgl.readers.limits import check_shape
from hyperpersona_dgl.readers.table import Table
from hyperpersona_dgl.utils.formatting import format_list
from hyperpersona_dgl.utils.messages import format_option

R_WORKSPACE_SUFFIXES = (".rda", ".rdata")  # these hold several named objects
R_SUFFIXES = (".rds", *R_WORKSPACE_SUFFIXES)


def read_r_data(path: Path, encoding: str | None, sheet: str | None) -> Table:
    """Read a data frame. If the file has several, `sheet` must name one."""
    frame = _select_frame(_load_objects(path, encoding), sheet, path)
    check_shape(len(frame), len(frame.columns), str(path))
    check_text_size(frame, str(path))
    return read_dataframe(frame.rename(columns=str), str(path))


def _load_objects(path: Path, encoding: str | None) -> dict[str, Any]:
    """Return the R objects in a file by name."""
    import rdata

    stream = io.BytesIO(decompress_file(path))  # rdata itself would decompress any amount
    constructors: dict[str | bytes, Any] = {
        **rdata.conversion.DEFAULT_CLASS_MAP,
        # R stores a date as days, and a time as seconds, since 1970.
        "Date": lambda values, _: pd.to_datetime(pd.Series(values), unit="D").array,
        "POSIXct": lambda values, _: pd.to_datetime(pd.Series(values), unit="s").array,
    }
    is_workspace = path.suffix.lower() in R_WORKSPACE_SUFFIXES
    read_stream = rdata.read_rda if is_workspace else rdata.read_rds
    # rdata warns about classes such as a tibble's, which it correctly reads as a data frame.
    with warnings.catch_warnings(action="ignore"):
        content = read_stream(stream, default_encoding=encoding or "utf-8", constructor_dict=constructors)
    return content if is_workspace else {path.stem: content}


def _select_frame(objects: dict[str, Any], sheet: str | None, path: Path) -> pd.DataFrame:
    """Return the only data frame among `objects`, or the one that `sheet` names."""
    frames = {str(name): value for name, value in objects.items() if isinstance(value, pd.DataFrame)}
    if not frames:
        raise InputError(f"{path} holds no data frame. Save the table itself, as in saveRDS(df, file).")
    if len(frames) > 1 and sheet is None:
        raise InputError(
            f"{path} holds several data frames: {format_list(frames, 30)}. Name one with {format_option('sheet')}."
        )
    if len(frames) > 1 and sheet:
        return frames[resolve_sheet_name(sheet, list(frames), path)]
    return next(iter(frames.values()))
