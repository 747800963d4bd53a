"""Run ML models on Android phones over adb, and prove where every op ran.

The names exported here are the whole public API; every submodule is private. They load on first use.
"""

TYPE_CHECKING = False  # Importing `typing` for it would slow `droidai --help`.
if TYPE_CHECKING:
    from droidai.api import Checkup, Device, DroidaiError, Result, Run, clean, devices, doctor, report, run

__all__ = ["Checkup", "Device", "DroidaiError", "Result", "Run", "clean", "devices", "doctor", "report", "run"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'droidai' has no attribute {name!r}")
    import droidai.api

    return getattr(droidai.api, name)
