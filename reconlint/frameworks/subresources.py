"""What shows that a kind has a status subresource, and which patches send only a difference."""

from __future__ import annotations

import re

from reconlint.ir.events import Kind, Meaning

CLIENT_MAKER = "SubResource"
REQUESTS = {"eviction": Meaning(Kind.DELETE, 1), "finalize": Meaning(Kind.WRITE, 1, refreshes=True)}
OTHER_REQUEST = Meaning(Kind.REMOTE, 1)

MARKER = "+kubebuilder:subresource:status"
NO_STATUS = "+genclient:noStatus"
KINDS = re.compile(r"k8s\.io/api/|k8s\.io/(apiextensions-apiserver|kube-aggregator)/|sigs\.k8s\.io/gateway-api/")
BUILT_IN = re.compile(r"k8s\.io/api/")
NEXT_DOCUMENT = re.compile(rb"\n---")
DEFINITION = re.compile(rb"(?m)^(?:\xef\xbb\xbf)?kind: *[\"']?CustomResourceDefinition")
DEFINED_KIND = re.compile(rb"\n( ++)names: *\r?\n(?:\1[ -].*\n)*?\1 +kind: *[\"']?(?P<kind>\w+)")
STATUS_ENABLED = re.compile(rb"\n( ++)(?:- )?subresources: *(?:\{.*\bstatus\b|\r?\n(?:\1 .*\n)*?\1 +status:)")
WHOLE_OBJECT_PATCH = "Merge"
APPLY = "Apply"
DELETE_DIRECTIVE = "$deleteFromPrimitiveList/finalizers"  # of a strategic merge patch
CLIENTS = re.compile(r"k8s\.io/client-go/(kubernetes|listers|informers)")
ANY_KIND = re.compile(r"^(Object|Unstructured|PartialObjectMetadata|Patch)$|ApplyConfiguration$")
SETTERS = frozenset({"set", "mark", "add", "remove", "update"})
SAVES = re.compile(r"(?i)update|patch|save|persist|close")
DIFFERENCE = re.compile(r"(Strategic)?MergeFrom(WithOptions)?")
ENDED_OR_FAILED = re.compile(r"(Succeeded|Completed?)\"?\s*(\|\||or)\s*[\w.]+ == [\w.\"]*Failed\b")
JOB_FAILED = re.compile(r"== *\w+\.JobFailed|(?i:job)\S*\.[sS]tatus\.[fF]ailed( *> *0)?$")
