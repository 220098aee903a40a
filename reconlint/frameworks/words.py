"""What the words of a name suggest. This is the weakest evidence, used where there is no table and no body."""

from __future__ import annotations

import re
from functools import cache

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


DESTROYS = _set(
    "delete destroy revoke terminate drop uninstall release deregister unregister deprovision purge undeploy deallocate"
    " decommission"
)
CLEANS = DESTROYS | _set(
    "remove cleanup clean teardown finalize detach disassociate unbind prune evict drain unmount unsubscribe"
)
CREATES = _set("create provision install register deploy launch allocate reserve")
READS = _set("get describe fetch read find lookup list exists observe show search")
_ALSO_READS = {("head", "bucket"), ("head", "object"), ("stat", "object")}
WRITES = _set("update edit patch put apply upgrade modify attach tag sync ensure reconcile set add upsert")
_ADJUSTS = _set("enable disable grant authorize associate assign activate resize upload")  # alone, too vague
CALLS_OUT = _set("do exec execute request query mutate invoke call post send submit run stream")
ADDS = _set("add ensure append insert set put register attach union with")
REMOVES = _set("remove delete drop clear release strip filter without unset discard unregister cleanup difference")
SETS = _set(
    "set mark update append add remove init initialize propagate clear reset extend pop record report setdefault"
)
SAVES = _set("update patch save write persist apply sync flush commit manage")
ASKS = _set("is has should can needs was contains contain includes exists have check matches")
COLLECTS = _set("add append insert push store extend put")
# These names give what they are given in another form, and so an empty value for an empty one.
CONVERTS = _set(
    "str int bool list dict tuple set sorted string String Itoa FormatInt Split Fields TrimSpace TrimPrefix TrimSuffix"
    " Trim ToLower ToUpper Clone strip lower upper items keys values copy"
)
COMPARES = _set("DeepEqual Equal Equals DeepDerivative Diff")
MAKES = _set("new build make generate with parse convert to format validate")

# Things that live in the process, so that "creating" or "deleting" them is no external call.
IN_PROCESS = _set(
    "cache caches store queue map set metric metrics gauge counter collector index indexer tracker expectation"
    " expectations lock locks mutex semaphore watcher watch scheduler cron informer timer limiter ratelimiter"
    " params options opts builder span memo annotation annotations label labels condition conditions logger"
)
# What a "create" may build without making anything.
LOCAL_THINGS = _set(
    "client clients clientset config session context connection patch temp task engine request input logger helper"
    " scope options spec manifest body provider factory default event"
)
CONTAINER_METHODS = _set(
    "get items keys values append extend pop update copy format join split strip lower upper startswith endswith"
    " replace encode decode setdefault add remove discard insert sort read write close clear index count"
)
KUBERNETES = _set("k8s kube kubernetes kubeclient k8sclient clientset")
LOGGERS = _set("log logger logging klog glog rlog logr")
LOG_LEVELS = _set(
    "debug info warn warning error exception critical trace debugf infof warnf warningf errorf print printf"
)

_NOT_FOUND = re.compile(
    r"not[ _.-]?found|(?:not|n't|non)[ _-]?exist|no[ _]?(?:such|rows)|\b404\b|(?<![\d])404$"
    r"|(?:could not|cannot|can't) (?:be )?f(?:i|ou)nd",
    re.IGNORECASE,
)
_FINAL = _set(
    "terminal permanent final invalid validation bad unrecoverable rejected forbidden denied unauthorized quota"
)
_TROUBLE = _set("condition conditions mark err error errors failure reason message msg degraded")
_LEASED = _set("ip address prefix subnet network machine volume")  # to free anything else is a local matter
_HANDLES_ERRORS = _set("ignore wrap wrapf join append")
_LOOKS_FOR_ERROR = ASKS | READS | _set("assert ensure validate verify handle parse extract last first")
_PASSING = _set("retryable retriable transient temporary timeout timed ambiguous")
_SPECIFIC = _set(
    "conflict already exists throttle throttled throttling canceled cancelled deadline terminating ready dependency"
    " dependencies locked progress pending limit connection requeue"
)


@cache
def words(name: str) -> tuple[str, ...]:
    """`FindDNSZone` and `find_dns_zone` alike."""
    found = " ".join(_WORD.findall(name)).lower()
    return tuple(found.replace("k 8 s", "k8s").replace("clean up", "cleanup").replace("tear down", "teardown").split())


@cache
def verb(name: str) -> str:
    """What a name says that it does: "delete", "create", "read", "write", "call" or "" for none of them."""
    parts = words(name)
    if not parts or parts[0] in ASKS or parts[0] in MAKES:
        return ""
    if parts[0] in READS or parts in _ALSO_READS:
        return "create" if "or" in parts and CREATES.intersection(parts) else "read"
    if parts[0] in CLEANS or (parts[0] == "free" and parts[-1] in _LEASED):
        return "delete"
    if (parts[0] == "del" and parts[1:]) or (parts[0], parts[-1]) == ("schedule", "deletion"):
        return "delete"
    if parts[0] in CREATES or parts[:2] == ("run", "instances"):
        return "create"
    # `BeginDelete`, `resource_delete`; but a release, a drop or a deploy may be a noun.
    later = set(parts[1:]) - {"release", "drop", "clean", "deploy", "register", "launch", "install", "reserve"}
    if parts[0] not in ("set", "wait", "mark", "on", "record", "add", "update"):
        if later & CLEANS:
            return "delete"
        if later & CREATES:
            return "create"
    if parts[0] in WRITES or (parts[0] in _ADJUSTS and len(parts) > 1):
        return "write"
    if parts[-1] in READS:
        return "read"
    if parts[-1] in ("update", "upsert") and parts[0] not in ("on", "handle", "needs", "last", "wait"):
        return "write"
    return "call" if parts[0] in CALLS_OUT else ""


@cache
def says_not_found(text: str) -> bool:
    return bool(_NOT_FOUND.search(text))


def says_final(name: str) -> bool:
    """Whether a test by this name tells errors that prove that nothing happened from those that may pass."""
    return not _FINAL.isdisjoint(words(name)) or not _PASSING.isdisjoint(words(name))


def says_transient(name: str) -> bool:
    """Whether a test by this name is true of the errors that may pass, and so false of those that prove something."""
    said = set(words(name))
    return bool(said & _PASSING - {"timeout", "timed"}) and not said & {"not", "non"}


def says_specific(name: str) -> bool:
    """Whether this names one particular error, which is not NotFound."""
    return says_final(name) or not _SPECIFIC.isdisjoint(words(name))


@cache
def says_error(name: str) -> bool:
    return bool(
        {"err", "error", "errs", "errors", "reterr", "rerr", "exc", "exception"}.intersection(words(name))
    ) or name.endswith("err")


def makes_error(name: str) -> bool:
    """Whether a function of this name that returns an error is there to make one, as `status.Errorf` is."""
    parts = words(name)
    is_named_after_one = parts[-1:] == ("error",) and parts[0] not in _LOOKS_FOR_ERROR
    return parts[:1] in (("new",), ("wrap",), ("wrapf",), ("errorf",), ("error",)) or is_named_after_one


def says_trouble(name: str) -> bool:
    """Whether a status field or setter of this name can say what is wrong. A bare phase or state cannot."""
    return not _TROUBLE.isdisjoint(words(name)) and words(name)[-1] not in ("id", "count")


def handles_error(name: str) -> bool:
    """Whether a function of this name is given an error, as `IgnoreNotFound` and `Wrapf` are."""
    return says_not_found(name) or not _HANDLES_ERRORS.isdisjoint(words(name)[:1])
