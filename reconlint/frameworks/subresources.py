"""What shows that a kind has a status subresource, and which patches send only a difference."""

from __future__ import annotations

import re

MARKER = "+kubebuilder:subresource:status"
ROOT_MARKER = "+kubebuilder:object:root"
NO_STATUS = "+genclient:noStatus"
KINDS = re.compile(r"k8s\.io/api/|k8s\.io/(apiextensions-apiserver|kube-aggregator)/|sigs\.k8s\.io/gateway-api/")
BUILT_IN = re.compile(r"k8s\.io/api/")
WHOLE_OBJECT_PATCH = "Merge"
CLIENTS = re.compile(r"k8s\.io/client-go/(kubernetes|listers|informers)")
ANY_KIND = re.compile(r"^(Object|Unstructured|PartialObjectMetadata|Patch)$|ApplyConfiguration$")
PATCH_HELPER = re.compile(r"NewHelper|NewSerialPatcher")  # these copy the base themselves
SAVES = re.compile(r"(?i)update|patch|save|persist")
ENCODES = re.compile(r"(?i)marshal|encode|patch|ToUnstructured|GVKFor")
DIFFERENCE = re.compile(r"(Strategic)?MergeFrom(WithOptions)?")
# The fields of a status that say how things stand, as opposed to sizes, IDs and times.
VERDICTS = frozenset(
    {"condition", "conditions", "phase", "state", "status", "ready", "health", "healthy", "valid", "synced"}
    | {"reason", "message", "msg", "error", "errors", "failed", "failure", "failures", "retry", "retries", "attempts"}
)
JOB_FAILED = re.compile(r"== *\w+\.JobFailed|(?i:job)\S*\.[sS]tatus\.[fF]ailed( *> *0)?$")
