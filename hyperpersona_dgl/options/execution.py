"""The options that say where a command runs and at what numeric precision."""

from typing import Annotated, Literal

from hyperpersona_dgl.options.declaration import Option, OptionGroup

DeviceName = Literal["auto", "cpu", "cuda", "mps"]
Device = Annotated[DeviceName, Option("The device that runs the encoder.")]


class ExecutionConfig(OptionGroup, kw_only=True):
    """The cluster, precision and device of a job."""

    workers: Annotated[int | None, Option("Start a local Dask cluster with this many workers.", "N", minimum=1)] = None
    scheduler: Annotated[
        str | None, Option("Use the Dask cluster at this address. Your data are sent to it.", "ADDRESS")
    ] = None
    precision: Annotated[
        Literal["auto", "int8", "fp32"],
        Option("The encoder's precision: auto is int8 on a CPU and fp16 on a GPU; fp32 is exact."),
    ] = "auto"
    device: Device = "auto"

    @property
    def uses_cluster(self) -> bool:
        """Whether the job runs on a Dask cluster, local or remote."""
        return self.workers is not None or bool(self.scheduler)
