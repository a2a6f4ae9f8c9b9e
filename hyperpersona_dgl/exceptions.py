"""The exceptions that the package raises. Each message gives the value at fault, the limit and the remedy."""


class HyperPersonaError(Exception):
    """Base class of every error that the caller can correct. The command line prints it without a traceback."""


class OptionError(HyperPersonaError):
    """An option has an invalid value, names something that does not exist, or conflicts with another option."""


class InputError(HyperPersonaError):
    """A file, table or text is unreadable, malformed or ambiguous."""


class LimitError(InputError):
    """An input exceeds a documented size limit."""


class ConflictError(InputError):
    """An input contradicts what the store already holds."""


class InsufficientDataError(HyperPersonaError):
    """There are too few documents, authors or distinct labels for the requested analysis."""


class StoreError(HyperPersonaError):
    """The store is missing, locked, read-only, damaged or of a newer format, or it rejected a query."""


class ModelError(HyperPersonaError):
    """A model is missing, damaged or incompatible with the store, or it could not be trained."""


class EncoderError(HyperPersonaError):
    """An encoder could not be downloaded, loaded or run."""


class OutputError(HyperPersonaError):
    """An output file could not be written."""


class ClusterError(HyperPersonaError):
    """A Dask cluster could not be started or reached, or a worker failed."""
