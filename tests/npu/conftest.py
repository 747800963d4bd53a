import functools
import os

import pytest

from droidai.toolchain.host_tools import package_folder
from tests.npu import models
from tests.support import cli_json


def _require(package, extra):
    if not package_folder(package):
        stop = pytest.fail if os.environ.get("DROIDAI_REQUIRE_VENDORS") else pytest.skip
        stop(f"the [{extra}] extra is not installed")


@pytest.fixture(scope="session")
def qualcomm():
    _require("onnxruntime_qnn", "qualcomm")


@pytest.fixture(scope="session")
def openvino():
    _require("openvino", "virtual-npu")


@pytest.fixture(scope="session")
def compiled(qualcomm, tmp_path_factory):
    """Compiles one of `models` with Qualcomm's real compiler, once. Returns the results. Do not change their files."""

    @functools.cache
    def compile_once(name, *flags):
        folder = tmp_path_factory.mktemp("compiled")
        source = models.write(name, folder)
        extra = ["--calibration", models.write_calibration(folder)] if "--quantize" in flags else []
        env = {"DROIDAI_CACHE_DIR": str(folder / "cache")}
        return cli_json("compile", source, *flags, *extra, "--out", folder / "out", env=env)[1]["results"]

    return compile_once
