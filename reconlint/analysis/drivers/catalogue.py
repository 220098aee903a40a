"""The driver of each framework."""

from __future__ import annotations

from typing import Final

from reconlint.analysis.drivers.base import Driver
from reconlint.analysis.drivers.controller_runtime import ControllerRuntime
from reconlint.analysis.drivers.crossplane import Crossplane
from reconlint.analysis.drivers.knative import Knative
from reconlint.analysis.drivers.kopf import Kopf
from reconlint.analysis.drivers.library_go import LibraryGo
from reconlint.analysis.drivers.open_root import OpenRoot, StatusReader
from reconlint.analysis.drivers.reconciler_io import ReconcilerIo
from reconlint.analysis.drivers.watch import Watch
from reconlint.analysis.drivers.workqueue import Workqueue
from reconlint.analysis.drivers.wrangler import Wrangler
from reconlint.analysis.roots import Framework

DRIVERS: Final[dict[Framework, type[Driver]]] = {
    Framework.CONTROLLER_RUNTIME: ControllerRuntime,
    Framework.WORKQUEUE: Workqueue,
    Framework.KNATIVE: Knative,
    Framework.KOPF: Kopf,
    Framework.CROSSPLANE: Crossplane,
    Framework.WRANGLER: Wrangler,
    Framework.LIBRARY_GO: LibraryGo,
    Framework.RECONCILER_IO: ReconcilerIo,
    Framework.WATCH: Watch,
    Framework.STATUS_READER: StatusReader,
    Framework.NONE: OpenRoot,
}
