"""Where a call reports its progress."""

from contextvars import ContextVar

from droidai.records.progress import Progress

# A context variable, so that how the command line shows progress stays out of the public signatures.
PROGRESS: ContextVar[Progress] = ContextVar("progress", default=Progress())  # noqa: B039
