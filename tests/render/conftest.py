import shutil

import msgspec
import pytest

from tests.support import FIXTURES, HOSTILE


@pytest.fixture
def hostile(tmp_path):
    """A recorded run whose model, phone and log lines are all named to look like markup."""
    folder = shutil.copytree(FIXTURES / "demo", tmp_path / "hostile")
    for file in (folder / "run.json", *folder.glob("jobs/*/job.json")):
        quoted = msgspec.json.encode(HOSTILE).decode()
        file.write_text(file.read_text().replace('"demo.tflite"', quoted).replace('"crashing"', quoted))
    for file in folder.glob("jobs/*/timed/*.txt"):
        file.write_text(
            file.read_text()
            .replace("SIGSEGV)", f"SIGSEGV) {HOSTILE}".replace("\n", " "))
            .replace("Segmentation fault", f"Segmentation fault {HOSTILE}".replace("\n", " "))
        )
    return folder
