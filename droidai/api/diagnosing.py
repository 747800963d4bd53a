"""The public function that judges a saved log."""

from droidai.api.arguments import Text, as_path, checked_share
from droidai.records.diagnosis import Diagnosis
from droidai.records.results import DEFAULT_MIN_ACCELERATED
from droidai.records.watch_folder import is_watch_folder
from droidai.workflows.diagnose import diagnose_file, diagnose_watch_folder


def diagnose(log: Text, *, min_accelerated: float | None = None) -> Diagnosis:
    """Judge each model load in a log, in standard input ("-"), or in the run folder of a `watch`."""
    path, share = as_path(log), None if min_accelerated is None else checked_share(min_accelerated)
    if is_watch_folder(path):
        return diagnose_watch_folder(path, share)
    return diagnose_file(str(path), DEFAULT_MIN_ACCELERATED if share is None else share)
