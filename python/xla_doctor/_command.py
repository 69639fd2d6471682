"""Runs the executable."""

from __future__ import annotations

import contextlib
import functools
import io
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from typing import BinaryIO

from xla_doctor._executable import find_executable

_executable = functools.cache(find_executable)
_PROGRESS = re.compile(r"^xla-doctor: \[\d+ s\] .*\n", re.MULTILINE)


def run_command(arguments: Sequence[str], stdin: BinaryIO | bytes = b"") -> bytes:
    """Returns what it prints. Raises ValueError with its message if it prints nothing, as on bad usage."""
    # Output goes to files, so that no pipe can fill up while the input is still being streamed.
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        # It stops reading an input that it refuses.
        with (
            contextlib.suppress(BrokenPipeError),
            subprocess.Popen([_executable(), *arguments], stdin=subprocess.PIPE, stdout=output, stderr=errors) as child,
        ):
            assert child.stdin is not None
            shutil.copyfileobj(io.BytesIO(stdin) if isinstance(stdin, bytes) else stdin, child.stdin)
        status = child.wait()
        output.seek(0)
        errors.seek(0)
        if printed := output.read():
            return printed
        message = _PROGRESS.sub("", errors.read().decode(errors="replace")).strip().removeprefix("xla-doctor: ")
    raise ValueError(message) if status == 2 else RuntimeError(f"xla-doctor ended with status {status}. {message}")
