"""The driver of each framework."""

from __future__ import annotations

from typing import Final

from reconlint.analysis.drivers.base import Driver
from reconlint.analysis.drivers.controller_runtime import ControllerRuntime
from reconlint.analysis.drivers.knative import Knative
from reconlint.analysis.drivers.kopf import Kopf
from reconlint.analysis.drivers.open_root import OpenRoot, StatusReader
from reconlint.analysis.drivers.workqueue import Workqueue
from reconlint.analysis.roots import Framework

DRIVERS: Final[dict[Framework, type[Driver]]] = {
    Framework.CONTROLLER_RUNTIME: ControllerRuntime,
    Framework.WORKQUEUE: Workqueue,
    Framework.KNATIVE: Knative,
    Framework.KOPF: Kopf,
    Framework.STATUS_READER: StatusReader,
    Framework.NONE: OpenRoot,
}
