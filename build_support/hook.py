"""Hatch build hook: compiles the native parts into the package, so that no binary is committed."""

import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class NativeBuildHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        sys.path.insert(0, self.root)  # Hatch loads this file alone, outside its package.
        from build_support.native import build_all

        build_all(Path(self.root) / "droidai" / "_native")
