"""The fixes for Go. Each function gives None unless the code has a shape for which its patch is plainly right."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Final

from tree_sitter import Node

from reconlint.findings.model import Finding
from reconlint.fixes.document import Proposal, Splice, insert
from reconlint.fixes.go_file import FUNCTIONS, GoFile, around, callee, code, field, names, parts, within

CLIENT: Final = "sigs.k8s.io/controller-runtime/pkg/client"
_ASSIGNMENTS: Final = ("short_var_declaration", "assignment_statement")
_LOG: Final = r"(Info|Error|Warn|Warning|Debug|Trace|Print|HandleError)(f|S|w|ln|Context|WithContext)?"
_ERROR_NAME: Final = r"e|err\w*|\w*Err(or)?s?"
_NOTFOUND_TEST: Final = (
    r"(?:\w+\.)?[iI]s(?!\w*Or[A-Z])\w*NotFound(?:Err|Error)?\((\w+)\)|errors\.Is\((\w+), ?[\w.]*NotFound\)"
)


def propose(file: GoFile, finding: Finding) -> Proposal | None:
    returning = around(file.node(finding.at), "return_statement")
    call = next(within(file.node(finding.cause), "call_expression"), None)
    if finding.rule == "notfound-blocks-cleanup":
        return _tolerate_in_cleanup(file, call) if call else None
    if not returning or not parts(returning):
        return None
    if finding.rule == "notfound-fallthrough" and (ended := _end_notfound_branch(file, finding, returning)):
        return ended
    if finding.rule.startswith("notfound") and call and not finding.is_in_helper:
        is_first_read = finding.rule == "notfound-as-error" or _reads_reconciled_object(call)
        return _tolerate_on_first_read(file, call, returning) if is_first_read else None
    # Another caller of a helper may drop the error, and use the delay.
    if finding.rule == "requeue-with-error" and (not finding.is_in_helper or file.has_one_caller(finding.function)):
        return _drop_delay(file, returning)
    return None


def _end_notfound_branch(file: GoFile, finding: Finding, returning: Node) -> Proposal | None:
    """For `if IsNotFound(err) { ... }` that falls through to `return err`."""
    tests = (around(file.node(step), "if_statement", "expression_case") for step in finding.trace)
    found = ((test, _tested_error(test)) for test in tests if test and _function(test) == _function(returning))
    test, error = next(((test, error) for test, error in found if error), (None, ""))
    body = field(test, "consequence") or test
    if not test or not body or _errors(parts(returning)[-1]) != {error} or _may_lose_error(body):
        return None
    writes = [write for write in within(_function(test), *_ASSIGNMENTS) if write.end_byte <= body.start_byte]
    source = next((write for write in reversed(writes) if error in names(field(write, "left"))), None)
    if not source or not _only_logs_between(test, returning, error):
        return None

    call, skipped = parts(source)[-1], list(_following(returning))
    is_delete = callee(call).lower().startswith(("delete", "remove"))
    read = set() if is_delete else names(field(source, "left")).union(*map(names, parts(field(call, "arguments"))[2:3]))
    is_last = _only_use(skipped, read - {error, "_"}, finding.is_in_helper) and not around(test, "for_statement")
    conditions = (field(check, "condition") or check for check in within(body, "if_statement", "expression_case"))
    is_always_settled = all(_errors(condition) for condition in conditions if condition != body)
    if (is_last and is_always_settled) or (not finding.is_in_helper and _reads_reconciled_object(call)):
        success = _successful_return(returning)
        return Proposal("Return from the NotFound branch", [_append(file, body, success)]) if success else None
    if is_delete and test.type == "if_statement" and test.parent == returning.parent and not field(test, "alternative"):
        return _return_only_in_else(file, test, returning)
    return None


def _return_only_in_else(file: GoFile, test: Node, returning: Node) -> Proposal | None:
    """After a delete there is more to do, so a return would skip it."""
    document, first, last = file.document, test.end_point.row + 2, returning.end_point.row + 1
    if (
        "`" in document.text[file.end(test) : file.end(returning)]
        or "}" in document.text[file.end(returning) : document.line_end(last)]
    ):
        return None
    splices = [insert(file.end(test), " else {"), *document.deepen(range(first, last + 1), _indent_step(file, test))]
    return Proposal("Go on after NotFound", [*splices, document.add_lines(last, document.indent(file.line(test)), "}")])


def _tolerate_on_first_read(file: GoFile, call: Node, returning: Node) -> Proposal | None:
    """`return err` becomes `return client.IgnoreNotFound(err)`, or gets an early return on NotFound."""
    check, error = _error_check(call)
    block, success = parts(field(check, "consequence")), _successful_return(returning)
    if (
        returning not in block
        or not success
        or _errors(parts(returning)[-1]) - {error}
        or any(map(_may_lose_error, block))
    ):
        return None
    title, client, test = "Ignore NotFound on the first read", file.alias(CLIENT, call), file.is_notfound(error, call)
    if client and block == [returning] and code(returning) == success.removesuffix("nil") + error:
        return Proposal(title, _ignore_notfound(file, parts(returning)[-1], client))
    first = block.index(returning)
    while first and _is_log(block[first - 1]):  # anything else, such as an unlock, must still run
        first -= 1
    document, line = file.document, file.line(block[first])
    if document.starts_line(file.start(block[first])):
        lines = f"if {test} {{", _indent_step(file, returning) + success, "}"
        guard = document.add_lines(document.with_comments(line) - 1, document.indent(line), *lines)
    else:
        guard = insert(file.start(block[first]), f"if {test} {{ {success} }}; ")
    return Proposal(title, [guard]) if test else None


def _tolerate_in_cleanup(file: GoFile, call: Node) -> Proposal | None:
    """`err != nil` after a delete becomes `client.IgnoreNotFound(err) != nil`, or the like."""
    # A client's wrapper speaks for all its callers, and some of them may want to see NotFound.
    if not _is_kubernetes_delete(file, call) or code(field(_function(call), "name")) == "Delete":
        return None
    title, client = "Ignore NotFound on the delete", file.alias(CLIENT, call)
    check, error = _error_check(call)
    condition, test = field(check, "condition"), file.is_notfound(error or "err", call)
    if condition and "NotFound" not in code(check):
        if client:
            return Proposal(title, _ignore_notfound(file, parts(condition)[0], client))
        return Proposal(title, [insert(file.end(condition), f" && !{test}")]) if test else None
    returning = around(call, "return_statement")
    if not returning or parts(returning)[-1] != call:
        return None
    if client:
        return Proposal(title, _ignore_notfound(file, call, client))
    document, last = file.document, call.end_point.row + 1
    if not test or len(parts(returning)) > 1 or "}" in document.text[file.end(call) : document.line_end(last)]:
        return None
    rest = document.add_lines(
        last, document.indent(file.line(returning)), f"{_indent_step(file, call)}return err", "}", "return nil"
    )
    opening = Splice(file.start(returning), file.start(call), "if err := ")
    return Proposal(title, [opening, insert(file.end(call), f"; !{test} {{"), rest])


def _drop_delay(file: GoFile, returning: Node) -> Proposal | None:
    """`return Result{RequeueAfter: d}, err` becomes `return Result{}, err`."""
    result, function = parts(returning)[0], _function(returning)
    body = field(result, "body")
    keys = {code(parts(element)[0]) for element in parts(body)}
    if not body or not keys or not keys <= {"Requeue", "RequeueAfter"} or not _is_error(parts(returning)[-1]):
        return None
    has_effect = any(callee(call) != "Duration" for call in within(body, "call_expression"))
    can_clear_error = names(field(function, "result")) and any(within(function, "defer_statement"))
    if has_effect or can_clear_error or any(within(body, "comment")):
        return None
    # Go refuses to compile an unused variable, or an import that is not called what its path suggests.
    declared = (field(node, "left") or node for node in within(function, *_ASSIGNMENTS, "var_spec", "range_clause"))
    must_stay_used = {code(field(selector, "operand")) for selector in within(body, "selector_expression")}
    must_stay_used = (
        must_stay_used.union(*map(names, declared)) - names(field(function, "parameters")) - file.imports.keys()
    )
    readers = within(field(function, "body"), "selector_expression", "argument_list")
    used = (names(node) for node in readers if not code(around(node, "keyed_element")).startswith("Requeue"))
    if (names(body) & must_stay_used).difference(names(field(function, "receiver")), *used):
        return None
    return Proposal("Remove the delay that the error overrides", [Splice(file.start(body), file.end(body), "{}")])


def _is_error(value: Node) -> bool:
    """Whether it cannot be nil. If it can, the delay is what the successful reconcile asks for."""
    if re.fullmatch(r"(fmt|\w*errors)\.(Errorf|New)", code(field(value, "function"))):
        return "TerminalError" not in code(value)
    if re.fullmatch(r"\w*errors\.(Wrap|WithMessage|WithStack)f?", code(field(value, "function"))):
        return _is_error(parts(field(value, "arguments"))[0])
    block = around(value, "block") if value.type == "identifier" else None
    while block:
        if code(value) in (name for write in within(block, *_ASSIGNMENTS) for name in names(field(write, "left"))):
            return False
        conditions = _conjuncts(field(block.parent, "condition"))
        if field(block.parent, "consequence") == block and f"{code(value)}!=nil" in conditions:
            return True
        block = around(block.parent, "block")
    return False


def _is_kubernetes_delete(file: GoFile, call: Node) -> bool:
    """A cloud SDK's `Delete` looks much the same, and its NotFound needs that SDK's own test."""
    if callee(call) != "Delete":
        return False
    client, function = file.alias(CLIENT, file.root) or "client", code(_function(call))
    holder, arguments = code(field(field(call, "function"), "operand")), parts(field(call, "arguments"))
    name, kind = holder.rpartition(".")[2], rf"{client}\.(Client|Writer|WithWatch)\b"
    is_embedded = name in ("Client", *names(field(_function(call), "receiver")))
    declared = rf"\b{re.escape(name)}[ \t]+{kind}" + (rf"|^\s*{kind}" if is_embedded else "")
    if f'"{CLIENT}"' in file.document.text and re.search(declared, file.document.text, re.MULTILINE):
        return True
    # Or an argument, written out or in a variable, is an object with metadata or client-go's options.
    kubernetes_value = r"&?(\w+\.\w+\{\s*ObjectMeta:|\*?(meta_?v1|v1)\.(New)?DeleteOptions\b)"
    variables = (re.escape(code(argument).lstrip("&*")) for argument in arguments if len(code(argument).split()) == 1)
    is_held = any(re.search(rf"\b{variable}\s*:?=\s*{kubernetes_value}", function) for variable in variables)
    return is_held or any(re.match(kubernetes_value, code(argument)) for argument in arguments)


def _reads_reconciled_object(call: Node) -> bool:
    reads = [other for other in within(_function(call), "call_expression") if callee(other) == "Get"]
    key = r"\(\w+\)|.*\b(\w+\.NamespacedName|(req|request)\.Name|name)\s*[,})].*"
    return reads[:1] == [call] and bool(re.fullmatch(key, code(field(call, "arguments")), re.DOTALL))


def _error_check(call: Node) -> tuple[Node | None, str]:
    """The `if err != nil` that tests the call's error at once, and the error's name."""
    write = around(call, *_ASSIGNMENTS)
    if not write or parts(field(write, "right")) != [call]:
        return None, ""
    error = code(parts(field(write, "left"))[-1])
    check = write.parent if field(write.parent, "initializer") == write else next(_following(write), None)
    is_at_once = field(check, "initializer") in (None, write) and _is_nil_check(check, error)
    return (check, error) if is_at_once else (None, "")


def _is_nil_check(statement: Node | None, error: str) -> bool:
    return _conjuncts(field(statement, "condition")) == [f"{error}!=nil"]


def _tested_error(test: Node) -> str:
    """`err`, if the branch is taken only when `err` is NotFound."""
    conditions = [field(test, "condition")] if test.type == "if_statement" else parts(field(test, "value"))
    for conjunct in _conjuncts(conditions[0]) if len(conditions) == 1 else ():
        if found := re.fullmatch(_NOTFOUND_TEST, conjunct):
            return found[1] or found[2]
    return ""


def _conjuncts(condition: Node | None) -> list[str]:
    if code(field(condition, "operator")) == "&&" or (condition and condition.type == "parenthesized_expression"):
        return [conjunct for part in parts(condition) for conjunct in _conjuncts(part)]
    return ["".join(code(condition).split())]


def _may_lose_error(branch: Node) -> bool:
    """Whether something in the branch can fail unreturned. Today the stray NotFound has it retried."""
    checks = (check for check in within(branch, "if_statement") if _returns_error(field(check, "consequence")))
    returned = [(code(field(check, "condition")), check.end_byte) for check in checks]
    for write in within(branch, *_ASSIGNMENTS):
        last = code(parts(field(write, "left"))[-1])
        is_returned = any(re.search(rf"\b{re.escape(last)}\b", test) and end > write.end_byte for test, end in returned)
        if (last == "_" or re.fullmatch(_ERROR_NAME, last)) and not is_returned:
            return True
    calls = (parts(statement)[0] for statement in within(branch, "expression_statement"))
    return any(re.match(r".*\.(Create|Update|Patch|Apply|Delete)\((ctx|context\.)", code(call)) for call in calls)


def _returns_error(block: Node | None) -> bool:
    return any(last.type == "return_statement" and not code(last).endswith("nil") for last in parts(block)[-1:])


def _only_logs_between(test: Node, returning: Node, error: str) -> bool:
    route = list(_following(test))
    for index, statement in enumerate(route):
        if _is_nil_check(statement, error) and not field(statement, "initializer"):
            route[index:] = parts(field(statement, "consequence"))
            break
    return returning in route and all(map(_is_log, route[: route.index(returning)]))


def _only_use(statements: Sequence[Node], variables: set[str], is_in_helper: bool) -> bool:
    """Whether these statements do nothing but work on an object that was not there to be read."""
    for statement in statements:
        if names(statement) & variables:
            variables = variables | names(field(statement, "left")) if is_in_helper else variables
        elif not _is_log(statement) and not re.fullmatch(r"return (\w+\.Result\{\}, *)?nil", code(statement)):
            return False
    return True


def _following(node: Node | None) -> Iterator[Node]:
    """The statements that come after, in this block and then in each one around it."""
    while node and node.type not in FUNCTIONS:
        if node.parent and node.parent.type == "statement_list":
            yield from (later for later in parts(node.parent) if later.start_byte >= node.end_byte)
        node = node.parent


def _successful_return(returning: Node) -> str:
    """The return that says all is well. There is none unless the function returns only a Result and an error."""
    result = field(_function(returning), "result")
    declared = parts(result) if result and result.type == "parameter_list" else [result]
    found = re.fullmatch(r"(?:(\w+\.Result),)?error", ",".join(code(field(node, "type") or node) for node in declared))
    return "" if not found else f"return {found[1]}{{}}, nil" if found[1] else "return nil"


def _append(file: GoFile, body: Node, statement: str) -> Splice:
    document, indent = file.document, file.document.indent(file.line(body)) + _indent_step(file, body)
    if body.type == "expression_case":
        return document.add_lines(parts(body)[-1].end_point.row + 1, indent, statement)
    if document.starts_line(file.end(body) - 1):
        line = body.end_point.row + 1
        return document.add_lines(line - 1, document.indent(line) + _indent_step(file, body), statement)
    return insert(file.end(body) - 1, f"; {statement} ")


def _ignore_notfound(file: GoFile, error: Node, client: str) -> list[Splice]:
    return [insert(file.start(error), f"{client}.IgnoreNotFound("), insert(file.end(error), ")")]


def _indent_step(file: GoFile, node: Node) -> str:
    function = _function(node) or node
    first = parts(field(function, "body"))[0]
    return file.document.indent(file.line(first)).removeprefix(file.document.indent(file.line(function))) or "\t"


def _function(node: Node) -> Node | None:
    return around(node, *FUNCTIONS)


def _errors(node: Node) -> set[str]:
    return {name for name in names(node) if re.fullmatch(_ERROR_NAME, name) and not name.endswith("errors")}


def _is_log(statement: Node) -> bool:
    return statement.type == "expression_statement" and bool(re.fullmatch(_LOG, callee(parts(statement)[0])))
