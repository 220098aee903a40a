"""The Kubernetes clients for Python."""

from __future__ import annotations

from reconlint.frameworks.table import Library
from reconlint.frameworks.words import words
from reconlint.ir.events import RECEIVER, RESULT, Kind, Meaning

PACKAGES = ("kopf", "kubernetes", "kubernetes_asyncio", "openshift", "pykube", "kr8s", "lightkube", "easykube")

# Exceptions that stand for any answer of a server, NotFound among them.
GENERAL_ERRORS = frozenset(
    [
        "Exception",
        "BaseException",
        "ApiException",
        "OpenApiException",
        "ApiError",
        "APIError",
        "DynamicApiError",
        "HTTPError",
        "HttpError",
        "HTTPStatusError",
        "ServerError",
        "ClientError",
        "ClientResponseError",
        "KubernetesError",
        "PyKubeError",
        "RequestException",
        "HttpResponseError",
        "GoogleAPICallError",
        "GoogleAPIError",
        "SDKException",
        "HttpException",
    ]
)


def _official(kinds: str) -> dict[str, Meaning]:
    return {
        rf".*\.(read|get)_{kinds}": Meaning(Kind.READ, RESULT),
        rf".*\.list_{kinds}": Meaning(Kind.LIST, RESULT),
        rf".*\.create_{kinds}": Meaning(Kind.CREATE),
        rf".*\.(patch|replace)_{kinds}_status": Meaning(Kind.STATUS_WRITE),
        rf".*\.(patch|replace)_{kinds}": Meaning(Kind.WRITE),
        rf".*\.delete_collection_{kinds}": Meaning(Kind.DELETE, absorbs=True),
        rf".*\.delete_{kinds}": Meaning(Kind.DELETE),
    }


# No other library has these names, so they count on a receiver of unknown type.
OFFICIAL = _official(
    r"(namespaced_\w+|cluster_(custom_object|role)\w*|namespace|persistent_volume|custom_resource_definition)"
)

_READ = Meaning(Kind.READ, RESULT)
_OBJECT_METHODS = {
    r".*\.exists": Meaning(Kind.READ, absorbs=True),
    r".*\.create": Meaning(Kind.CREATE, RECEIVER),
    r".*\.(patch|scale)": Meaning(Kind.WRITE, RECEIVER),
}

LIBRARIES = (
    Library(
        r"(kubernetes(\.aio|_asyncio)?|openshift)\.dynamic.*",
        {
            r"resources\.get": Meaning(Kind.REMOTE),  # it looks a kind up
            r".*\.get": _READ,
            r".*\.create": Meaning(Kind.CREATE),
            r"status\.(patch|replace)": Meaning(Kind.STATUS_WRITE),
            r".*\.(patch|replace|apply|server_side_apply)": Meaning(Kind.WRITE),
            r".*\.delete": Meaning(Kind.DELETE),
        },
    ),
    Library(r"kubernetes(\.aio|_asyncio)?\.stream", {"stream": Meaning(Kind.REMOTE, external=True)}),
    Library(r"kubernetes(_asyncio)?(\..*)?", {r".*\.get_api_\w+": Meaning(Kind.LIST), **_official(r"\w+")}),
    Library(
        r"pykube(\..*)?",
        {
            r"(objects|filter|Query)\.(get|get_by_name)": _READ,
            r".*\.reload": Meaning(Kind.READ, RECEIVER, refreshes=True),
            r".*\.get_or_none": Meaning(Kind.READ, RESULT, absorbs=True),
            r"(?!obj\.|labels\.|annotations\.).*\.update": Meaning(Kind.WRITE, RECEIVER),
            r".*\.delete": Meaning(Kind.DELETE, RECEIVER, absorbs=True),
            **_OBJECT_METHODS,
        },
    ),
    Library(
        r"kr8s(\..*)?",
        {
            r"([A-Z]\w+|new_class)\.get": _READ,
            r".*\.refresh": Meaning(Kind.READ, RECEIVER, refreshes=True),
            r".*\.(annotate|label)": Meaning(Kind.WRITE, RECEIVER),
            r".*\.adopt": Meaning(Kind.OWNED, 0),
            r".*\.set_owner": Meaning(Kind.OWNED, RECEIVER),
            r".*\.delete": Meaning(Kind.DELETE, RECEIVER),
            **_OBJECT_METHODS,
        },
    ),
    Library(
        r"lightkube(\..*)?",
        {
            r"\w*Client\.get": Meaning(Kind.READ, RESULT, 1),
            r"\w*Client\.list": Meaning(Kind.LIST, RESULT),
            r"\w*Client\.create": Meaning(Kind.CREATE, 0),
            r"\w*Client\.(patch|replace)": Meaning(Kind.WRITE),
            r"\w*Client\.apply": Meaning(Kind.CREATE | Kind.WRITE, 0, absorbs=True),
            r"\w*Client\.delete": Meaning(Kind.DELETE, detail=1),
            r"\w*Client\.deletecollection": Meaning(Kind.DELETE, absorbs=True),
        },
    ),
    Library(
        r"easykube(\..*)?",
        {
            r".*\.fetch": Meaning(Kind.READ, RESULT, 0),
            r".*\.(list|first|watch_one|watch_list)": Meaning(Kind.LIST, RESULT),
            r".*\.(create|create_object)": Meaning(Kind.CREATE, 0),
            r".*\.(apply_object|server_side_apply|create_or_\w+)": Meaning(Kind.CREATE | Kind.WRITE, absorbs=True),
            r".*\.(patch|json_patch|replace|patch_object|replace_object)": Meaning(Kind.WRITE, detail=0),
            r".*\.(delete|delete_all|delete_object)": Meaning(Kind.DELETE, absorbs=True),
        },
    ),
)

_GENERAL_WORDS = frozenset(
    "error exception base api client service server http response status request database operational operation"
    " called process subprocess delete".split()
)


def is_usual_error(package: str, name: str) -> bool:
    """Whether a library's calls fail with this class as a rule, as with `psycopg2.Error` or `gitlab.GitlabError`."""
    return all(word in _GENERAL_WORDS or word in package.lower() for word in words(name))


def error_classes(package: str, method: str, not_found: bool) -> tuple[str, ...]:
    """Every class of the exception that a client's call raises. Empty for a library that is not known so well."""
    library = package.partition(".")[0]
    if library == "kr8s":
        return ("NotFoundError",) if not_found else ("ServerError",)
    if library == "pykube":
        is_query = not_found and method in ("get", "get_by_name")
        return ("ObjectDoesNotExist" if is_query else "HTTPError", "PyKubeError")
    return ()


def answers_failure_with_no(package: str, method: str) -> bool:
    """kr8s' `exists()` is False for a 403 or a 500 too."""
    return package.partition(".")[0] == "kr8s" and method == "exists"
