"""Reads shell code: script files, recipes, workflow steps, and command strings in Go and Python."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Final, NamedTuple

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from reconlint.analysis.scripts.execution import MAX_ITERATIONS, MAX_LENGTH, ROOT, TOKEN, Condition, Execution, Place
from reconlint.analysis.scripts.source import ScriptSource
from reconlint.frameworks import kpt, scripting
from reconlint.ir.source import Problem

_PARSER: Final = Parser(Language(tree_sitter_bash.language()))
_GAP: Final = "\0"  # between the items of an array, and the words that an expansion is split into


class Snippet(NamedTuple):
    """Where a piece of shell code stands. Without a source, its commands are placed at whatever runs it."""

    source: ScriptSource | None = None
    first_row: int = 0
    function: str = ""

    def place(self, node: Node, callee: str = "") -> Place | None:
        if self.source is None:
            return None
        anchor = self.source.anchor(self.first_row + node.start_point.row, self.first_row + node.end_point.row)
        return Place(self.source, anchor, self.function, callee)


def _text(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


class Shell:
    """One shell process."""

    def __init__(
        self, execution: Execution, environment: Mapping[str, str], arguments: Sequence[str] | None = None
    ) -> None:
        self._execution = execution
        self._variables = dict(environment)
        self._arguments = arguments  # None if unknown
        self._snippet = Snippet()
        self._functions: dict[str, tuple[Node, Snippet]] = {}
        self._called: set[str] = set()
        self._shadowed: dict[str, str | None] = {}  # what the current function's locals hide
        self._argument_copies: set[str] = set()  # variables that hold one, unchanged
        self._traps: list[str] = []
        self._output = ""  # of the last command
        self._leaving = ""  # "exit" or "return"
        self._until_return: set[Condition] = set()

    def run(self, code: str, snippet: Snippet) -> str:
        """Gives the output of its last command."""
        before = self._execution.context
        self._read(code, snippet)
        for trap in self._traps[:]:
            self._leaving = ""
            self._read(trap, Snippet())
        self._execution.context = before
        return self._output

    def feed(self, code: str) -> str:
        """Runs the code, or gives it back if a statement in it is not yet complete."""
        if _PARSER.parse(code.encode(errors="replace")).root_node.has_error:
            return code
        self._read(code, Snippet())
        return ""

    def split(self, line: str) -> list[str]:
        """Its words, without their quotes."""
        commands = _PARSER.parse(f": {line}".encode(errors="replace")).root_node.named_children
        return self._words(commands[0].children_by_field_name("argument")) if commands else []

    def run_uncalled(self) -> None:
        """A library's functions, and those that `"$@"` dispatches to. Callers tend to stand below their helpers."""
        for name in reversed(list(self._functions)):
            if name not in self._called:
                self._leaving = ""
                with self._execution.inside(None, [Condition("entry", name, is_usual=True)]):
                    self._call(name, None)

    def execute(self, words: list[str]) -> str:
        """Runs a simple command, and gives its output."""
        execution = self._execution
        words = scripting.unwrapped(words)
        name, arguments = posixpath.basename(words[0]) if words else "", words[1:]
        operands = [word for word in arguments if not word.startswith("-")]
        if not name or not execution.may_call():
            return ""
        if words[0] in self._functions:
            return self._call(name, arguments)
        if name in ("echo", "printf"):
            is_format = name == "printf" and arguments
            return scripting.fill(arguments[0], arguments[1:], {}) if is_format else " ".join(arguments)
        if name in ("exit", "return"):
            self._leaving = name
        elif name == "shift" and self._arguments is not None:
            self._arguments = self._arguments[int(operands[0]) if operands and operands[0].isdecimal() else 1 :]
        elif name in ("cd", "pushd", "popd"):
            folder, previous = execution.context.folder, self._variables.get("OLDPWD", ROOT)
            execution.change_folder(operands[0] if operands else previous)
            self._variables["OLDPWD"] = folder
        elif name == "trap" and ("EXIT" in arguments or "0" in arguments):
            self._traps.append(arguments[0])
        elif name == "read":
            self._variables.update({variable: execution.derived(variable) for variable in operands})
        elif name == "eval":
            self._read(" ".join(arguments), Snippet())
        elif words[0] in ("source", ".") and operands and (source := execution.project.script(execution, operands[0])):
            self._read(source.text, Snippet(source))
        elif (code := scripting.shell_code(words)) is not None:
            Shell(execution, self._variables).run(code, Snippet())
        else:
            execution.start(words, self._variables)
        return self._printed(name, operands, " ".join([name, *arguments]))

    def _printed(self, name: str, operands: list[str], line: str) -> str:
        if name == "pwd" or line == "git rev-parse --show-toplevel":
            return self._execution.context.folder if name == "pwd" else ROOT
        if name in ("dirname", "realpath", "readlink") and operands and not TOKEN.fullmatch(operands[0]):
            path = posixpath.join(self._execution.context.folder, operands[0])
            return posixpath.dirname(path) if name == "dirname" else path
        if scripting.CHANGING_COMMAND.match(line):
            return self._execution.changing(is_temporary=name == "mktemp")
        return self._execution.derived("", line)

    def _read(self, code: str, snippet: Snippet) -> None:
        outer, self._snippet = self._snippet, snippet
        self._statement(_PARSER.parse(code.encode(errors="replace")).root_node)
        self._snippet = outer

    def _call(self, name: str, arguments: list[str] | None) -> str:
        self._called.add(name)
        outer = self._snippet, self._arguments, self._shadowed, self._until_return
        body, self._snippet = self._functions[name]
        self._arguments, self._shadowed, self._until_return = arguments, {}, set()
        self._statement(body)
        for variable, value in self._shadowed.items():
            if value is None:
                self._variables.pop(variable, None)
            else:
                self._variables[variable] = value
        context = self._execution.context
        self._execution.context = context._replace(conditions=context.conditions - self._until_return)
        self._snippet, self._arguments, self._shadowed, self._until_return = outer
        if self._leaving == "return":
            self._leaving = ""
        return self._output

    def _block(self, nodes: Sequence[Node]) -> None:
        for node in nodes:
            if not self._leaving:
                self._statement(node)

    def _statement(self, node: Node) -> None:
        execution, children, kind = self._execution, node.named_children, node.type
        if kind == "command":
            self._command(node)
        elif kind == "variable_assignment":
            with execution.inside(self._snippet.place(node)):
                self._assign(node)
        elif kind == "declaration_command":
            if node.children[0].type in ("local", "declare"):
                for name in (_text(child).partition("=")[0] for child in children):
                    self._shadowed.setdefault(name, self._variables.get(name))
            self._block(children)
        elif kind == "function_definition":
            name = _text(node.child_by_field_name("name"))
            body = node.child_by_field_name("body") or children[-1]
            self._functions[name] = body, self._snippet._replace(function=name)
        elif kind == "redirected_statement":
            self._redirected(node)
        elif kind in ("if_statement", "elif_clause"):
            self._if(node, [child for child in children if child.type in ("elif_clause", "else_clause")])
        elif kind == "list" and len(children) > 1:
            self._list(children[0], children[-1], any(child.type == "&&" for child in node.children))
        elif kind == "case_statement":
            self._case(node)
        elif kind == "for_statement":
            name = _text(node.child_by_field_name("variable"))
            for item in self._words(node.children_by_field_name("value"))[:MAX_ITERATIONS] or [execution.derived(name)]:
                self._variables[name] = item
                self._block(children[-1:])
        elif kind == "do_group":
            self._branch(children, Condition(object(), True, is_usual=True), [])
        elif kind in ("subshell", "command_substitution"):
            context, variables = execution.context, dict(self._variables)
            self._block(children)
            execution.context, self._variables, self._leaving = context, variables, ""
        elif kind == "pipeline":
            outputs = [self._captured(child) for child in children]
            self._output = execution.derived("", *outputs)
        else:
            is_unread_init = node.is_error and kpt.spells_init(node.text or b"")
            if is_unread_init and (place := self._snippet.place(node) or execution.context.place):
                execution.problems.add(Problem(place.source.region(place.anchor), "the shell code cannot be parsed"))
            self._block(children)

    def _captured(self, node: Node) -> str:
        self._output = self._execution.derived(_text(node))
        self._statement(node)
        return self._output

    def _command(self, node: Node, late: Sequence[Node] = ()) -> None:
        name = node.child_by_field_name("name")
        with self._execution.inside(self._snippet.place(node, _text(name).strip('"'))):
            words = self._words([*(name.children if name else ()), *node.children_by_field_name("argument"), *late])
            self._block([child for child in node.children if child.type == "variable_assignment"])
            self._output = self.execute(words)

    def _redirected(self, node: Node) -> None:
        body, redirects = node.named_children[0], node.children_by_field_name("redirect")
        if body.type == "command":  # the grammar takes the arguments after `> file` for more files
            self._command(body, [word for part in redirects for word in part.children_by_field_name("destination")[1:]])
        else:
            self._statement(body)
        output = self._output
        for redirect in redirects:
            self._block([child for child in redirect.named_children if child.type in ("command", "pipeline", "list")])
            for writing in (redirect, *redirect.children_by_field_name("redirect")):
                if _text(writing).startswith(">"):
                    path = self._expand(writing.child_by_field_name("destination"))
                    self._execution.written[path] = f"{self._execution.written.get(path, '')}{output}\n"
                    self._execution.start(["cp", "-", path], {})

    def _assign(self, node: Node) -> None:
        name, given = _text(node.child_by_field_name("name")), node.child_by_field_name("value")
        is_array = given is not None and given.type == "array"
        value = _GAP.join(self._words(given.named_children)) if given and is_array else self._expand(given, True)
        old = self._variables.get(name, "")
        if any(child.type == "+=" for child in node.children):
            value = f"{old}{_GAP}{value}" if is_array and old else old + value
        if not self._execution.keeps_old(name, len(old), len(value)):
            self._variables[name] = value if len(value) < MAX_LENGTH else self._execution.derived(name)
        self._argument_copies.discard(name)
        if re.fullmatch(r'"?\$\{?\d\}?"?', _text(given)) and not old:
            self._argument_copies.add(name)

    def _if(self, node: Node, others: list[Node]) -> None:
        then = next((child.start_byte for child in node.children if child.type == "then"), 0)
        tests = [child for child in node.named_children if child.start_byte < then]
        body = [child for child in node.named_children if child.start_byte > then and child not in others]
        self._block(tests)
        truth, conditions = self._evaluate_test(tests[-1]) if tests else (None, [])
        choice = object()
        if truth is not False:
            self._branch(body, Condition(choice, True), conditions)
        if truth is not True and others:
            with self._execution.inside(None, [Condition(choice, False)]):
                self._if(others[0], others[1:])

    def _list(self, first: Node, second: Node, is_and: bool) -> None:
        self._statement(first)
        is_test = _text(first).startswith(("test ", "["))
        if not self._leaving and self._evaluate_test(first)[0] in (None, is_and):
            self._branch([second], Condition(object(), True, is_usual=is_and and not is_test), [])

    def _case(self, node: Node) -> None:
        subject = node.child_by_field_name("value")
        value = self._expand(subject, True)
        is_known = self._is_argument(subject) and not TOKEN.search(value)
        for item in (child for child in node.named_children if child.type == "case_item"):
            patterns = item.children_by_field_name("value")
            if not is_known or any(fnmatchcase(value, self._expand(pattern)) for pattern in patterns):
                body = [child for child in item.named_children if child not in patterns]
                self._branch(body, Condition(object(), True), [Condition((node.id, value), item.id)])
                if is_known:
                    return

    def _branch(self, body: Sequence[Node], taken: Condition, implied: list[Condition]) -> None:
        execution, folder = self._execution, self._execution.context.folder
        with execution.inside(None, [taken, *implied]):
            self._block(body)
        if self._leaving:  # what follows runs only if this branch did not
            skipped = Condition(taken.choice, False, is_usual=True)
            execution.context = execution.context._replace(
                folder=folder, conditions=execution.context.conditions | {skipped}
            )
            if self._leaving == "return":
                self._until_return.add(skipped)
            self._leaving = ""

    def _evaluate_test(self, node: Node) -> tuple[bool | None, list[Condition]]:
        """The answer to `[ "$1" = word ]`, if the caller decides it, and what holds where it is true."""
        test = node.named_children[0] if node.type == "test_command" and node.named_children else node
        left, operator, right = map(test.child_by_field_name, ("left", "operator", "right"))
        if test.type != "binary_expression" or _text(operator) not in ("=", "==", "!="):
            return None, []
        value, word, is_equal = self._expand(left, True), self._expand(right, True), _text(operator) != "!="
        if self._is_argument(left) and not TOKEN.search(value + word):
            return fnmatchcase(value, word) == is_equal, []
        return None, [Condition((_text(left), value), word)] if is_equal else []

    def _is_argument(self, node: Node | None) -> bool:
        """Only arguments count as constant: a variable may have got its value in another branch."""
        name = _text(node).strip('"${}')
        return name.isdecimal() or name in self._argument_copies

    def _words(self, nodes: Sequence[Node]) -> list[str]:
        words: list[str] = []
        for node in nodes:
            may_be_empty = node.type.endswith("string") and "@" not in _text(node)
            if node.type != "comment":
                words += [word for word in self._expand(node).split(_GAP) if word or may_be_empty]
        return words

    def _expand(self, node: Node | None, is_quoted: bool = False) -> str:
        if node is None:
            return ""
        if node.type in ("simple_expansion", "expansion", "command_substitution") or node.text == b"$$":
            value = self._captured(node) if node.type == "command_substitution" else self._parameter(node)
            return value if is_quoted else _GAP.join(value.split())
        if node.type == "arithmetic_expansion":
            return self._execution.derived("", *map(self._variable, re.findall(r"\w+", _text(node))))
        if node.type not in ("string", "concatenation"):
            text = _text(node)
            return self._execution.literal(text[1:-1] if node.type == "raw_string" else re.sub(r"\\\n?", "", text))
        # In a string, the grammar leaves white space between the children, or puts it at the start of the next.
        code, parts, end = node.text or b"", [], 0
        for child in node.children:
            own = child.text or b""
            start = child.end_byte - node.start_byte - len(own if child.type == "string_content" else own.lstrip())
            parts.append(code[end:start].decode(errors="replace"))
            parts.append("" if child.type == '"' else self._expand(child, is_quoted or node.type == "string"))
            end = child.end_byte - node.start_byte
        return "".join(parts)

    def _parameter(self, node: Node) -> str:
        if not node.named_children:  # `$$`
            return self._variable("$")
        name = _text(node.named_children[0]).partition("[")[0]
        operator = _text(node.child_by_field_name("operator"))
        value = self._variable(name)
        is_unknown = name not in self._variables and (self._arguments is None or not name.isdecimal())
        if not operator or operator.endswith("?"):
            return value
        if operator.lstrip(":") not in ("-", "=", "+"):
            is_slash = _text(node).endswith("%/}")
            return value.removesuffix("/") if is_slash else self._execution.derived(_text(node)[len(name) + 2 :], value)
        with self._execution.inside(None, [Condition(value, True)] if "+" in operator and is_unknown else []):
            other = "".join(self._expand(child, True) for child in node.named_children[1:])
        if "+" in operator:
            return other if value else ""
        if other and (is_unknown or not value):
            value = other
        if "=" in operator:
            self._variables[name] = value
        return value

    def _variable(self, name: str) -> str:
        source = self._snippet.source
        if name in self._variables:
            return self._variables[name]
        if name in ("0", "BASH_SOURCE") and source:
            return f"{ROOT}/{source.path}"
        if name in ("@", "*") and self._arguments is not None:
            return (_GAP if name == "@" else " ").join(self._arguments)
        if name.isdecimal() and self._arguments is not None:
            return "".join(self._arguments[int(name) - 1 : int(name)])
        return self._execution.variable(name)
