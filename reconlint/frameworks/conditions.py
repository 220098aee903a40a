"""The words by which a test says what it is about."""

from __future__ import annotations

from reconlint.frameworks.words import words


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


PRESENT = _set("exists exist found present")
ABSENT = _set("missing gone absent")
RETAINS = _set("retain retained orphan keep preserve")
PRUNES = _set("delete prune destroy drop purge")
VALIDATES = _set("validate validation valid authorize verify admit")
PREPARES = VALIDATES | _set("render download pull clone sync")
DEADLINES = _set("since timeout deadline after expired")
FRESHNESS = _set("generation hash checksum revision date")
# Someone has asked for the object to be left alone, or it is not this controller's.
HANDS_OFF = _set(
    "pause paused suspend suspended class shard ignore ignored unmanaged managed disabled enabled protect protected"
    " protection dry hold locked controller"
)

CREDENTIALS = _set("secret credential credentials identity token role")
LOGS_IN = _set("client clients auth authenticate login credential credentials session tls ca")
DOUBLES = _set("mock fake stub")
COLLECTOR_FINALIZERS = _set("foregroundDeletion orphan")  # the garbage collector removes these
LASTING_KINDS = _set("CustomResourceDefinition PartialObjectMetadata Namespace PersistentVolume")
# These lie in no namespace, whatever their key says.
CLUSTER_WIDE_KINDS = _set("ClusterRole ClusterRoleBinding MutatingWebhookConfiguration ValidatingWebhookConfiguration")
# cluster-api deletes a Cluster or Machine only after the objects that it owns have gone.
OUTLIVING_OWNERS = r"sigs\.k8s\.io/cluster-api/(util|exp/util|(exp/)?api/.*)"


def says_owner(said: set[str]) -> bool:
    return "owner" in said or {"controller", "of"} <= said


def says_terminating(phase: str | None) -> bool:
    return words(phase or "")[-1:] in (("terminating",), ("deleting",), ("finalizing",))
