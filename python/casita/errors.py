"""What a failed action raises. It has changed nothing."""


class CASError(Exception):
    """The base of every casita error."""


class ParameterError(CASError):
    """The call is wrong: mend its parameters."""


class NotFoundError(CASError):
    """A table, caslib, file or worker does not exist."""

    subject: str = ""
    """What was looked for: action, caslib, column, file, job, table, version or worker."""


class UnknownNameError(NotFoundError, ParameterError):
    """A column or an action does not exist. Catch it as either of its bases."""


class UnknownColumnError(UnknownNameError, KeyError):
    """`t[name]` found no such column. It is a KeyError too, as in pandas."""

    subject = "column"
    __str__ = Exception.__str__


class ConflictError(CASError):
    """A name is taken, or something is in use."""


class DataError(CASError):
    """The input cannot be read as it is."""


class QuotaError(CASError):
    """A worker's quota, or a disk, is full."""


class DataLossError(CASError):
    """No copy is left of some block of the table."""


class UnavailableError(CASError):
    """Something is short or out of reach just now, such as descriptors or a server. Trying again may work."""


class CancelledError(CASError):
    """The action was stopped by `casita kill`, or by the session's `actionTimeout`."""


class WorkerDownError(UnavailableError):
    """A cluster's worker cannot be reached. The core fails over and runs the action again."""


class RelayedError(CASError):
    """Carries what a user's function raised, as bytes, to `CASTable.run`, which raises that instead."""
