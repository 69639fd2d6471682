import json
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


class Doctor:
    path = ROOT / "build/release/xla-doctor"

    def run(self, *arguments, stdin=b"", **options):
        return subprocess.run([self.path, *arguments], input=stdin, capture_output=True, timeout=120, **options)

    def json(self, *arguments, command="check", **options):
        return json.loads(self.run(command, "--format", "json", *arguments, **options).stdout.decode())

    def ids(self, *arguments, **options):
        return [finding["id"] for finding in self.json(*arguments, **options)["findings"]]


@pytest.fixture
def doctor():
    return Doctor()


@pytest.fixture
def root():
    return ROOT


@pytest.fixture
def example():
    return ROOT / "examples/out-of-memory.log"


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    """The package, with the metadata that an installation would give it."""
    site = tmp_path_factory.mktemp("site")
    (site / "xla_doctor-0.dist-info").mkdir()
    (site / "xla_doctor-0.dist-info/RECORD").write_text(f"{Doctor.path},,\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAX_PLATFORMS", "cpu")
        patch.syspath_prepend(site)
        patch.syspath_prepend(ROOT / "python")
        import xla_doctor

        yield xla_doctor
