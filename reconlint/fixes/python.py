"""The fixes for Python. Each gives None unless the code has a shape for which its patch is plainly right."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import takewhile
from typing import Final, TypeVar

import libcst as cst
from libcst import matchers
from libcst.metadata import MetadataWrapper, ParentNodeProvider, PositionProvider

from reconlint.findings.model import Finding, Step
from reconlint.fixes.document import Document, Proposal, Splice, insert

N = TypeVar("N", bound=cst.CSTNode)

_LOG: Final = r"pass|(print|[\w.]*\.(debug|info|warn|warning|error|exception))\(.*"
_NOTFOUND: Final = (
    r"""\(?\w+\.((status|code|(response\.)?status_code)==(404|[\w.]*NOT_FOUND)|reason==["']NotFound["'])\)?"""
)
_DELETE: Final = (
    r"(await\s+)?[\w.()]+\.delete_(namespaced_\w+|cluster_(role|role_binding|custom_object)|namespace|persistent_volume"
    r"|storage_class|priority_class|custom_resource_definition|\w+_webhook_configuration)\(.*"
)
_STATUS: Final = r"""status|body\.status|body\[["']status["']\]"""


class PythonFile:
    def __init__(self, document: Document) -> None:
        self.document = document
        wrapper = MetadataWrapper(cst.parse_module(document.text), unsafe_skip_copy=True)
        self.module = wrapper.module
        self._ranges = wrapper.resolve(PositionProvider)
        self._parents = wrapper.resolve(ParentNodeProvider)
        simple = (node for node in self._ranges if isinstance(node, cst.SimpleStatementLine))
        self._statements = {line: node for node in simple for line in self._lines(node)}
        self._library = "kubernetes_asyncio" if "kubernetes_asyncio" in document.text else "kubernetes"

    def propose(self, finding: Finding) -> Proposal | None:
        at, cause = self._statement(finding.at), self._statement(finding.cause)
        if finding.rule == "notfound-blocks-cleanup" and cause:
            return self._tolerate_in_cleanup(cause)
        if finding.rule == "notfound-fallthrough" and at:
            return self._end_notfound_branch(at)
        return self._write_to_patch(at) if finding.rule == "status-not-persisted" and at else None

    def import_splices(self, splices: Sequence[Splice]) -> list[Splice]:
        if "ApiException" in self.document.text or not any("except ApiException" in splice.text for splice in splices):
            return []
        # Beside the client's other imports, or else after the last one.
        imports = self._leading_imports()
        line = f"from {self._library}.client.rest import ApiException"
        last = max(reversed(imports), key=lambda node: self._library in self._code(node))
        return [self.document.add_lines(self._lines(last)[-1], "", line)]

    def _leading_imports(self) -> list[cst.CSTNode]:
        leading = takewhile(lambda node: not isinstance(node, cst.FunctionDef | cst.ClassDef), self.module.body)
        return [node for node in leading if re.match(r"(import|from) ", self._code(node))]

    def _end_notfound_branch(self, raising: cst.CSTNode) -> Proposal | None:
        """For `except E as e: if e.status == 404: ...` and then `raise`."""
        function = self._around(raising, cst.FunctionDef)
        handler = function and self._parents[self._parents[raising]]
        if not function or not isinstance(handler, cst.ExceptHandler) or not self._code(raising).startswith("raise"):
            return None
        before = list(handler.body.body)[: list(handler.body.body).index(raising)]
        test = next((statement for statement in reversed(before) if not self._is_log(statement)), None)
        if not isinstance(test, cst.If) or not re.fullmatch(_NOTFOUND, "".join(self._code(test.test).split())):
            return None
        attempt = cst.ensure_type(self._parents[handler], cst.Try)
        tried = [*attempt.body.body, *(attempt.orelse.body.body if attempt.orelse else ())]
        steps = [step for step in tried if not self._is_log(step) and not self._code(step).endswith("Api()")]
        is_delete = any("delete" in self._code(step) for step in steps)
        # The rest of a cleanup would be skipped without a word, and an inner `try` may swallow an error.
        if test.orelse or (is_delete and steps[1:]) or matchers.findall(test, matchers.Try()):
            return None

        document, indent, end = self.document, self.document.indent(self._lines(test)[0]), self._lines(test)[-1]
        while len(document.indent(end + 1)) > len(indent):  # the branch's last comments
            end += 1
        results = {name for step in steps for name in self._assigned(step)}
        unset, later = results - self._assigned(test), list(self._following(attempt))
        is_recovered = is_delete or unset != results or "create" in self._code(test.body)
        needing = [statement for statement in later if self._names(statement) & unset]
        is_last = all(self._is_log(statement) or statement in needing for statement in later)
        if not needing and (is_recovered or is_last):
            rest = self._deepen(handler, range(end + 1, self._lines(raising)[-1] + 1))
            return Proposal("Go on after NotFound", [document.add_lines(end, indent, "else:"), *rest])
        returns_value = any(self._code(node) != "return" for node in matchers.findall(function, matchers.Return()))
        is_looping = self._around(raising, cst.For) or self._around(raising, cst.While)
        if returns_value or is_looping or not is_last or not isinstance(test.body, cst.IndentedBlock):
            return None
        inner = document.indent(self._lines(test.body.body[0])[0])
        return Proposal("Return from the NotFound branch", [document.add_lines(end, inner, "return")])

    def _tolerate_in_cleanup(self, statement: cst.CSTNode) -> Proposal | None:
        """Only for the official client and its asyncio twin, whose exception is known."""
        document, function, text = self.document, self._around(statement, cst.FunctionDef), self._code(statement)
        if not function or not isinstance(statement, cst.SimpleStatementLine) or len(statement.body) > 1:
            return None
        exception, step = self._exception, self.module.default_indent
        is_ours = text.startswith("await") == (self._library == "kubernetes_asyncio")
        # `except ... as name` unbinds the name, so it must be a fresh one.
        error = next((name for name in ("error", "exc") if name not in self._names(function)), "")
        if not (re.fullmatch(_DELETE, text, re.DOTALL) and is_ours and exception and error):
            return None
        first, last = document.with_comments(self._lines(statement)[0]), self._lines(statement)[-1]
        indent = document.indent(self._lines(statement)[0])
        handler = f"except {exception} as {error}:", f"{step}if {error}.status != 404:", f"{step * 2}raise"
        splices = [insert(document.offset(first, len(indent) + 1), f"try:{document.newline(first)}{indent}{step}")]
        splices += [*self._deepen(statement, range(first + 1, last + 1)), document.add_lines(last, indent, *handler)]
        return Proposal("Ignore NotFound on the delete", splices)

    def _write_to_patch(self, statement: cst.CSTNode) -> Proposal | None:
        """All of a handler's writes are moved at once: the first that is left would raise."""
        function = self._around(statement, cst.FunctionDef)
        if not function or not self._status_view(statement):
            return None
        parameters = {param.name.value: param for param in (*function.params.params, *function.params.kwonly_params)}
        lines = matchers.findall(function.body, matchers.SimpleStatementLine())
        views = [
            view
            for line in lines
            if (view := self._status_view(line)) and self._around(line, cst.FunctionDef) is function
        ]
        given = [parameters.get(re.split(r"\W", self._code(view))[0]) for view in views]
        if not given[0] or not all(given) or self._assigned(function.body) & {"patch", "status", "body"}:
            return None
        splices = [Splice(self._start(view), self._end(view), "patch.status") for view in views]
        if "patch" not in parameters:
            # kopf passes any argument that a handler names, but a direct call would now lack one.
            is_handler = any(re.match(r"@(kopf\.|on\.)", self._code(node)) for node in function.decorators)
            is_called = re.search(rf"(?<![.\w])(?<!def ){function.name.value}\(", self.document.text)
            if not is_handler or is_called or given[0].default or "patch" in self._names(function.body):
                return None
            start, line = self._start(given[0]), self._lines(given[0])[0]
            gap = self.document.newline(line) + self.document.indent(line) if self.document.starts_line(start) else " "
            is_typed = given[0].annotation and re.search(r"^import kopf\s*$", self.document.text, re.MULTILINE)
            splices.append(insert(start, f"patch{': kopf.Patch' if is_typed else ''},{gap}"))
        return Proposal("Write to `patch.status`", splices)

    def _status_view(self, statement: cst.CSTNode) -> cst.CSTNode | None:
        """`status` in `status[key] = value` or `status.update(values)`. A nested key would not be in the patch."""
        small = statement.body[0] if isinstance(statement, cst.SimpleStatementLine) else None
        target = small.targets[0].target if isinstance(small, cst.Assign) and len(small.targets) == 1 else None
        view = target.value if isinstance(target, cst.Subscript) else None
        if isinstance(small, cst.Expr) and isinstance(small.value, cst.Call):
            method = small.value.func
            view = method.value if isinstance(method, cst.Attribute) and method.attr.value == "update" else None
        return view if view and re.fullmatch(_STATUS, self._code(view)) else None

    @cached_property
    def _exception(self) -> str:
        """The name that the file has for the client's exception, or else the one to import."""
        top = "\n".join(self._code(node) for node in self.module.body if isinstance(node, cst.SimpleStatementLine))
        if found := re.search(
            rf"^from {self._library}\b\S* import (?:\([^)]*|.*)\bApiException\b(?: as (\w+))?", top, re.MULTILINE
        ):
            return found[1] or "ApiException"
        found = re.search(r"\b((\w+)\.(?:client\.)?(?:rest\.|exceptions\.)?ApiException)\b", self.document.text)
        if found and re.search(rf"^(?=.*\b{self._library}\b).*\b{found[2]}\b", top, re.MULTILINE):
            return found[1]
        return "" if "ApiException" in self.document.text or not self._leading_imports() else "ApiException"

    def _deepen(self, node: cst.CSTNode, lines: range) -> list[Splice]:
        strings = matchers.findall(node, matchers.SimpleString() | matchers.FormattedString())
        quoted = {line for string in strings for line in self._lines(string)[1:]}
        return self.document.deepen((line for line in lines if line not in quoted), self.module.default_indent)

    def _statement(self, step: Step | None) -> cst.CSTNode | None:
        if not step or step.region.path != self.document.path:
            return None
        return self._statements.get(step.region.line)

    def _around(self, node: cst.CSTNode, kind: type[N]) -> N | None:
        while node in self._parents and not isinstance(node, (kind, cst.FunctionDef)):
            node = self._parents[node]
        return node if isinstance(node, kind) else None

    def _following(self, node: cst.CSTNode) -> Iterator[cst.CSTNode]:
        while not isinstance(node, cst.FunctionDef):
            if isinstance(block := self._parents[node], cst.IndentedBlock):
                yield from (later for later in block.body if self._start(later) > self._start(node))
            node = block

    def _assigned(self, node: cst.CSTNode) -> set[str]:
        writes = matchers.findall(node, matchers.AssignTarget() | matchers.AnnAssign() | matchers.NamedExpr())
        targets = (write.children[0] for write in writes)
        return {
            name
            for target in targets
            if not isinstance(target, cst.Subscript | cst.Attribute)
            for name in self._names(target)
        }

    def _names(self, node: cst.CSTNode) -> set[str]:
        """The variables that it mentions, which `x.name` does not."""
        found = matchers.findall(node, matchers.Name())
        return {self._code(name) for name in found if getattr(self._parents[name], "attr", None) is not name}

    def _is_log(self, statement: cst.CSTNode) -> bool:
        return bool(re.fullmatch(_LOG, self._code(statement), re.DOTALL))

    def _lines(self, node: cst.CSTNode) -> range:
        return range(self._ranges[node].start.line, self._ranges[node].end.line + 1)

    def _start(self, node: cst.CSTNode) -> int:
        return self.document.offset(self._ranges[node].start.line, self._ranges[node].start.column + 1)

    def _end(self, node: cst.CSTNode) -> int:
        return self.document.offset(self._ranges[node].end.line, self._ranges[node].end.column + 1)

    def _code(self, node: cst.CSTNode) -> str:
        return self.document.text[self._start(node) : self._end(node)]
