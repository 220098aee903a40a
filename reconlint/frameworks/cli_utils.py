"""cli-utils' status readers, which kpt and flux poll while they wait for resources to be applied or deleted."""

from __future__ import annotations

READER = "ReadStatus"
READER_RESULT = "ResourceStatus"
