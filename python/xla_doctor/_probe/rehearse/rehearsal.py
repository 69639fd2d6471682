"""Lets a JAX script run on stand-ins for a slice's devices, for `xla-doctor plan`."""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
import sys
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ..frames import PROBE_FOLDER, is_library, outward
from ..imports import ImportWatcher
from ..trial_log import TrialLog, hide_from_xla
from . import chip, hosts, kernel_costs, kernels, programs, transfers
from .stage import Stage

OLDEST_JAX = (0, 6, 2)


class Patch(NamedTuple):
    subject: str
    apply: Callable[[Stage], object]
    holds: Callable[[Stage], bool]
    module: str = "jax"  # It is applied once this is imported.


PATCHES = (
    Patch("its devices", chip.pin_devices, chip.has_pinned_devices),
    Patch("the chip's properties", chip.disguise_chips, chip.chips_are_disguised),
    Patch("platform_dependent", chip.take_chips_branch, chip.takes_chips_branch),
    Patch("transfers", transfers.stand_in_for_transfers, transfers.transfers_are_stood_in_for),
    Patch("reads", transfers.watch_reads, transfers.small_arrays_are_read),
    Patch("processes", hosts.disguise_processes, hosts.processes_are_disguised),
    Patch("arrays from local data", hosts.join_local_data, hosts.local_data_is_joined),
    Patch("compiling", programs.Programs, programs.large_programs_are_not_run),
    Patch("random bits", kernels.fuse_random_bits, kernels.random_bits_are_fused),
    Patch("offloading", kernels.mark_offloading, kernels.offloading_is_marked),
    Patch("ragged_dot", kernels.keep_ragged_products, kernels.ragged_products_are_kept),
    Patch("cuDNN's attention", kernels.stand_in_for_cudnn, kernels.cudnn_is_stood_in_for),
    Patch("multihost_utils", hosts.exchange_between_hosts, hosts.hosts_exchange, "jax.experimental.multihost_utils"),
    Patch("Pallas", kernels.stand_in_for_pallas, kernels.pallas_is_stood_in_for, "jax._src.pallas.pallas_call"),
    Patch("masks", kernel_costs.note_splash_masks, kernel_costs.splash_masks_are_noted, kernel_costs.SPLASH_MASKS),
)


class Rehearsal:
    def __init__(self, log: TrialLog) -> None:
        self._log = log
        self._stage: Stage | None = None
        self._unapplied = list(PATCHES)
        hide_from_xla("XLA_FLAGS")  # They could filter our dumps, or be unknown to the CPU's compiler.
        modules = ["torch_xla", *(patch.module for patch in PATCHES)]
        sys.meta_path.insert(0, ImportWatcher(modules, self._before_import, self._after_import))

    def _before_import(self, name: str) -> None:
        os.environ["JAX_PLATFORMS"] = "cpu"
        # Hugging Face's libraries import it whenever it is installed, also for a model that runs on JAX.
        importer = next(
            each for each in outward(sys._getframe()) if not each.f_code.co_filename.startswith((PROBE_FOLDER, "<f"))
        )
        if name == "torch_xla" and not is_library(importer.f_code.co_filename):
            self._refuse_torch_xla()

    def _refuse_torch_xla(self, *_: object, **__: object) -> None:
        self._log.refuse("it uses PyTorch/XLA, and only JAX scripts can be rehearsed; use --params or --config")

    def _after_import(self, name: str) -> None:
        if name == "torch_xla":
            vars(sys.modules[name])["device"] = self._refuse_torch_xla
            vars(importlib.import_module("torch_xla.core.xla_model"))["xla_device"] = self._refuse_torch_xla
        if name == "jax":
            if sys.modules["jax"].__version_info__ < OLDEST_JAX:
                self._log.refuse("a rehearsal needs JAX {}.{}.{} or later".format(*OLDEST_JAX))
            with self._refusing("arrays"):
                self._stage = Stage(self._log)
        # JAX itself may have imported a patch's module.
        for patch in [
            each for each in self._unapplied if each.module == name or (name == "jax" and each.module in sys.modules)
        ]:
            if self._stage is not None:
                self._unapplied.remove(patch)
                with self._refusing(patch.subject):
                    patch.apply(self._stage)
                self._stage.self_tests.append(functools.partial(self._test, patch, self._stage))

    def _test(self, patch: Patch, stage: Stage) -> None:
        with self._refusing(patch.subject):
            if not patch.holds(stage):
                raise AssertionError("its self-test fails")

    @contextlib.contextmanager
    def _refusing(self, subject: str) -> Iterator[None]:
        """Half patched, the script would really allocate its model, or be planned as another."""
        try:
            yield
        except Exception as error:
            version = sys.modules["jax"].__version__
            self._log.refuse(f"in JAX {version}, we cannot stand in for {subject}: {type(error).__name__}: {error}")
