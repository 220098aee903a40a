"""Go's standard library, and the common error and logging packages."""

from __future__ import annotations

from reconlint.frameworks.table import Library
from reconlint.ir.events import INERT, RECEIVER, Effect, Kind, Meaning

_NEW = Meaning(effect=Effect.NEW_ERROR)
_WRAPS = Meaning(effect=Effect.WRAPS)
_MATCHES = Meaning(effect=Effect.MATCHES)
_EXITS = Meaning(effect=Effect.EXITS)
_OBSERVES = Meaning(effect=Effect.OBSERVES)
_REMOTE = Meaning(Kind.REMOTE, external=True)
# By name, since a project's own module may have no dot in its path either.
_STANDARD = (
    "archive|bufio|bytes|cmp|compress|container|context|crypto|database|debug|embed|encoding|errors|expvar|flag|fmt|go"
    "|hash|html|image|index|io|iter|log|maps|math|mime|net|os|path|plugin|reflect|regexp|runtime|slices|sort|strconv"
    "|strings|structs|sync|syscall|testing|text|time|unicode|unique|unsafe|weak"
)

GO_TEST_DEEP = "github.com/go-test/deep"  # its Equal returns the differences, so nil means equal

LIBRARIES = (
    Library(
        r"errors|golang\.org/x/xerrors|emperror\.dev/errors|github\.com/(pkg|cockroachdb|go-errors|juju|pingcap)/errors"
        r"|github\.com/crossplane/crossplane-runtime(/v\d+)?/pkg/errors",
        {
            "New|Errorf|Newf": _NEW,
            "Wrap.*|With.*|Annotate.*|Trace|Join|Cause|Unwrap|Combine|Append": _WRAPS,
            "Is|As|AsType": _MATCHES,
        },
    ),
    Library(r"github\.com/giantswarm/microerror", {"Mask": _WRAPS, "Maskf": _NEW}),
    Library(r"github\.com/(google/go-cmp/cmp.*|go-test/deep)", {".*": INERT}),
    Library("fmt", {"Errorf": _NEW, "F?[Pp]rint.*": _OBSERVES}),
    Library(
        r"go\.uber\.org/multierr|github\.com/hashicorp/go-multierror",
        {r"Append|Combine|.*\.ErrorOrNil": _WRAPS},
    ),
    Library("strings", {"Contains|HasPrefix|HasSuffix|EqualFold": _MATCHES}),
    Library("os", {"Exit": _EXITS, "IsNotExist": Meaning(effect=Effect.TESTS_OTHER)}),
    Library("net/http", {r"(.*Client\.)?(Do|Get|Post|PostForm|Head)": _REMOTE}),
    Library(r"database/sql|github\.com/jackc/pgx.*|github\.com/jmoiron/sqlx", {r".*\.(Exec|Query).*": _REMOTE}),
    Library("os/exec", {r".*\.(Run|Start|Output|CombinedOutput)": _REMOTE}),
    Library(
        r"log(/slog)?|k8s\.io/klog.*|github\.com/(go-logr/logr|golang/glog|[sS]irupsen/logrus|rs/zerolog.*|go-kit/log.*)"
        r"|go\.uber\.org/zap.*|sigs\.k8s\.io/(controller-runtime/pkg|cluster-api/util)/log|knative\.dev/pkg/logging",
        {r"(.*\.)?(Fatal|Panic|Exit).*": _EXITS, ".*": _OBSERVES},
    ),
    Library(r"github\.com/prometheus/.*|go\.opentelemetry\.io/.*|go\.opencensus\.io.*", {".*": _OBSERVES}),
    Library(
        r"github\.com/(cenkalti/backoff|avast/retry-go|sethvargo/go-retry).*",
        {"Retry.*|Do": Meaning(effect=Effect.RETRIES), "Permanent|Unrecoverable|RetryableError": _WRAPS},
    ),
    Library(r"golang\.org/x/sync/.*", {r".*\.Wait": Meaning(effect=Effect.SAME, subject=RECEIVER), ".*": INERT}),
    # The cloud SDKs' helpers that take a string in and out of a pointer.
    Library(
        r"github\.com/aws/aws-sdk-go(-v2)?/aws|github\.com/Azure/(go-autorest/autorest|azure-sdk-for-go/sdk/azcore)/to",
        {"String|StringValue|ToString|StringPtr|Ptr": Meaning(subject=0, effect=Effect.SAME)},
    ),
    # The rest of the standard library works within the process.
    Library(rf"({_STANDARD})(/.*)?", {".*": INERT}),
)
