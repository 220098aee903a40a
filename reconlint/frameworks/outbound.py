"""How clients of external systems spell a request: in chains of calls, in statements and on command lines."""

from __future__ import annotations

import re

from reconlint.frameworks.table import Library
from reconlint.ir.events import INERT, Kind, Meaning

# These send a request that an earlier link of the chain has named: Google's, gophercloud's and OpenAPI clients.
SENDS = frozenset({"Do", "Execute", "execute", "Extract", "ExtractErr", "Send", "SendContext", "Err", "Result"})
# These wait for an operation that an earlier call has begun: Azure's pollers and Google's operations.
AWAITS = frozenset({"PollUntilDone", "WaitForCompletionRef", "Wait", "result", "wait"})
# These give an error's details and an `ok`: gRPC's and Oracle Cloud's.
UNPACKS_ERROR = frozenset({"FromError", "IsServiceError"})
# These Python calls return a refusal, and its flags say so. The methods below raise it.
RETURNS_REFUSAL = re.compile(r"(requests|httpx|aiohttp)(\.\w+)+|subprocess\.run")
REFUSAL_FLAGS = {"ok": False, "is_success": False, "is_error": True, "returncode": True}
RAISES_REFUSAL = frozenset({"raise_for_status", "check_returncode"})

# An HTTP method, an SQL statement, a subcommand, a command line or a path that destroys something.
DESTRUCTIVE = re.compile(
    r"(?:Method)?(?:DELETE|Delete)$|\s*(?i:drop\s+\w|delete\s+from\s|revoke\s+\S)"
    r"|(?:delete|destroy|uninstall)$|(?:helm|terraform|tofu|pulumi|aws|az|gcloud)\s.*\b(?:delete|destroy|uninstall)\b"
    r"|\S*/(?:revoke|destroy)(?:[-/]\S*)?$"
)

GO = (
    Library(
        r"github\.com/(go-resty/resty|imroc/req).*|resty\.dev/.*|gopkg\.in/resty.*",
        {
            r".*\.Delete": Meaning(Kind.DELETE, external=True, absorbs=True),
            r"(?!Header\.).*\.(Get|Post|Put|Patch|Execute|Send)": Meaning(Kind.REMOTE, external=True),
            r".*\.Set.*": INERT,
        },
    ),
    Library(r"github\.com/parnurzeal/gorequest", {r".*\.End.*": Meaning(Kind.REMOTE, external=True), ".*": INERT}),
    # Vault revokes a lease, a token or a certificate by a write to a path that says so.
    Library(
        r"github\.com/(hashicorp/vault|openbao/openbao)/api(/v\d+)?",
        {r"Logical\.Write(WithContext)?": Meaning(Kind.REMOTE, external=True)},
    ),
)
PYTHON = (Library("asyncio", {"create_subprocess_(shell|exec)": Meaning(Kind.REMOTE, external=True)}),)
