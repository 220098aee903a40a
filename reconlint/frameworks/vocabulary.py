"""The words with which a project says what its unreadable helpers do."""

from __future__ import annotations

# Each key of `[vocabulary]` takes a list of names: `Name`, `Type.Method`, `package.Name` or `import/path.Name`.
KEYS = {
    "tests-notfound": "returns true when its error argument is NotFound",
    "ignores-notfound": "returns its error argument, or nil when that is NotFound",
    "tests-deleting": "returns true when the object is being deleted",
    "reads": "reads a Kubernetes object, and can fail with NotFound",
    "writes": "saves an object's metadata and spec",
    "writes-status": "saves an object's status",
    "changes-status": "changes an object's status in memory",
    "adds-finalizer": "adds the finalizer and saves it",
    "removes-finalizer": "removes the finalizer and saves that",
    "creates-externally": "creates something outside Kubernetes",
    "deletes-externally": "deletes something outside Kubernetes",
    "emits-warning": "records a warning event",
    "does-nothing": "does none of these, whatever its name suggests",
}
