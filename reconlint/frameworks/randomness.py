"""Calls whose result differs each time, and the calls that make such a result steady again."""

from __future__ import annotations

import re
from functools import cache

RANDOM = "random"
CLOCK = "clock"

# Package and function, both matched whole.
_SOURCES = (
    (r".*uuid(/v\d+)?", r"New(String|Random|UUID|V[1467])?|GenerateUUID|uuid[1467]?", RANDOM),
    (r"(math|crypto)/rand(/v2)?|k8s\.io/apimachinery/pkg/util/rand", r"(Int|Uint|Float).*|N|Read|Text|String", RANDOM),
    (r"github\.com/(rs/xid|oklog/ulid|segmentio/ksuid|lithammer/shortuuid|matoous/go-nanoid).*", "New|Make", RANDOM),
    (
        r"github\.com/(dchest/uniuri|thanhpk/randstr|sethvargo/go-password/password)",
        r"New(Len)?|Hex|String|\w*Generate",
        RANDOM,
    ),
    (r"k8s\.io/apiserver/pkg/storage/names", "GenerateName", RANDOM),
    (r"sigs\.k8s\.io/cluster-api/util", "RandomString", RANDOM),
    ("random", r"choices?|sample|random|rand(int|range|bytes)|getrandbits", RANDOM),
    ("secrets", r"token_\w+|choice|rand\w+", RANDOM),
    ("os", "urandom|[gG]etpid", RANDOM),
    (r"time|k8s\.io/apimachinery/pkg/apis/meta/v1|k8s\.io/utils/clock", "Now|NowMicro|time(_ns)?", CLOCK),
    (r"datetime(\.datetime)?", "now|utcnow", CLOCK),
)

_RANDOM_CALLS = ("uuid.New", ".uuid4", " uuid4", "rand.", "random.", "secrets.token_")
READS_CLOCK = re.compile(r"\.(?:Now\(|Since\(|Until\(|now\b|utcnow|time\b)")
MAY_DRAW = re.compile(r"\.(?:Int|Uint|Float|N\(|Read\(|Text\(|String\([^)]|New(?:String|Random|UUID|V\d)?\(\))")

# Kinds of which each occurrence is meant to be a new object.
ONE_OFF_KINDS = re.compile(r"Event|\w*Review|TokenRequest|Eviction")

# These turn the time into a slot, which stays the same from one reconcile to the next.
SLOTS = frozenset(
    {"truncate", "round", "floor", "next", "prev", "previous", "schedule", "date", "year", "month", "day"}
)
FORMATS = frozenset({"Format", "strftime"})
FINER_THAN_SECONDS = re.compile(r"Nano|Micro|Milli|\.0{3}|\.9{3}|%f|isoformat\(\)|\.String\(\)|^time\.time")
SHOWS_SECONDS = re.compile(r"05|%[SsTXcf]")


@cache
def instability(package: str, name: str) -> str:
    """RANDOM, CLOCK or ""."""
    matches = (kind for home, names, kind in _SOURCES if re.fullmatch(names, name) and re.fullmatch(home, package))
    return next(matches, "")


def is_mentioned(text: str) -> bool:
    """Whether a function with this text may draw a random value, or put the time into a pod template."""
    has_clock = "emplate" in text and READS_CLOCK.search(text)
    return bool(has_clock) or any(call in text for call in _RANDOM_CALLS)
