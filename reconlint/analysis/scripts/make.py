"""Reads a Makefile, and runs the recipes of a target and its prerequisites."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Final, NamedTuple

import tree_sitter_make
from tree_sitter import Language, Node, Parser

from reconlint.analysis.scripts.execution import MAX_ITERATIONS, MAX_LENGTH, ROOT, Condition, Execution, Place
from reconlint.analysis.scripts.shell import Shell, Snippet
from reconlint.analysis.scripts.source import ScriptSource
from reconlint.frameworks import kpt
from reconlint.ir.source import Problem
from reconlint.project.graph import reachable

_PARSER: Final = Parser(Language(tree_sitter_make.language()))
_MAX_TARGETS: Final = 500
_PREREQUISITE_FIELDS: Final = ("normal", "order_only", "prerequisite")
_MODIFIER: Final = re.compile(r"(?<=:)[ \t]*(?:export|override)[ \t](?=.*=)")
_LOGICAL_LINE: Final = re.compile(r"(?:.*\\\n)*.+")
_BARE_CALL: Final = re.compile(r" *xx[x\\\n]*\s*(#.*)?")  # `$(eval ...)` on a line of its own
_INDENTED_ASSIGNMENT: Final = re.compile(r"\t\s*(?:export +)?\w+(?:\s*[:?]|\s+\+?)=")
_TEST: Final = re.compile(r"(\s*(?:else +)?ifn?eq +)\(..(.+)\)")
# What stands before a variable's value, or a recipe's command.
_HEAD: Final = re.compile(r"[^#=\n]*=[ \t]*|\t(?!\s*(?:ifn?(?:eq|def)|else$|endif|include)\b)")


class RecipeLine(NamedTuple):
    text: str
    place: Place
    conditions: frozenset[Condition]


class Rule(NamedTuple):
    target: str
    prerequisites: list[str]
    recipe: list[RecipeLine]
    place: Place


class Assignment(NamedTuple):
    name: str
    operator: str
    value: str


class Make:
    """One make process. Every target is taken to be out of date."""

    def __init__(self, execution: Execution, environment: Mapping[str, str], overrides: Mapping[str, str]) -> None:
        self.rules: list[Rule] = []
        self._execution = execution
        self._overrides = overrides
        self._variables = {"MAKE": "make", "RM": "rm -f", **_escaped(environment), **_escaped(overrides)}
        self._target_specific: list[tuple[str, Assignment]] = []  # by target or pattern
        self._expanding: list[str] = []
        self._made: set[str] = set()
        self._exported = {*environment, *overrides}
        self._exports_all = False
        self._recipe: list[RecipeLine] = []  # of the rule that is being read

    def read(self, source: ScriptSource) -> None:
        self._variables["MAKEFILE_LIST"] = f"{ROOT}/{source.path}"
        self._execution.paths.add(source.path)
        self._parse(source.text, source, None)

    def _parse(self, text: str, source: ScriptSource, evaluated_at: Place | None) -> None:
        code = text.encode()
        self._declare(_PARSER.parse(_masked(code)).root_node, source, code, evaluated_at)

    def make(self, goals: Sequence[str]) -> None:
        default = self._expand(self._variables.get(".DEFAULT_GOAL", "")).split()
        self._made = set()
        for goal in goals or default or [rule.target for rule in self.rules if not rule.target.startswith(".")][:1]:
            self._make(goal)

    def make_each(self, words: Sequence[str]) -> None:
        """Makes each target whose text leads, through variables and other targets, to one of these words."""
        texts = [*self._variables.items()]
        for rule in self.rules:
            texts.append((rule.target, " ".join([*rule.prerequisites, *(line.text for line in rule.recipe)])))

        def users(word: str) -> list[str]:
            mention = re.compile(rf"(?<![\w-]){re.escape(word).replace('%', '.*')}(?![\w-])")
            return [name for name, text in texts if mention.search(text)]

        leading = set(reachable(words, users))
        for target in dict.fromkeys(rule.target for rule in self.rules if rule.target in leading):
            if re.fullmatch(r"\.[A-Z_]+", target):
                continue
            self._execution.steps = 0
            with self._execution.inside(None, [Condition("goal", target, is_usual=True)]):
                self.make([target.replace("%", self._execution.derived("%"))])

    def _make(self, target: str) -> None:
        if target in self._made or len(self._made) > _MAX_TARGETS:
            return
        self._made.add(target)
        rules = [rule for rule in self.rules if rule.target == target]
        if not any(rule.recipe for rule in rules):
            rules += [rule for rule in self.rules if rule.target != "%" and _stem(rule.target, target)][:1]
        stem = next(filter(None, (_stem(rule.target, target) for rule in rules)), "")
        needed = [(name.replace("%", stem), rule.place) for rule in rules for name in rule.prerequisites]
        outer = dict(self._variables)
        self._variables["*"] = stem
        for pattern, assignment in self._target_specific:
            if pattern == target or _stem(pattern, target):
                self._assign(*assignment)
        names = [name for name, _ in needed]
        automatic = {"@": target, "@D": posixpath.dirname(target) or ".", "@F": posixpath.basename(target)}
        self._variables.update(_escaped({**automatic, "<": "".join(names[:1]), "^": " ".join(names)}))
        for name, place in needed:
            with self._execution.inside(place._replace(callee=name)):
                self._make(name)
        self._run([line for rule in rules for line in rule.recipe])
        self._variables = outer

    def _run(self, recipe: list[RecipeLine]) -> None:
        execution, before = self._execution, self._execution.context
        environment = {name: self._value(name) for name in sorted(self._exported)} if recipe else {}
        is_one_shell = any(rule.target == ".ONESHELL" for rule in self.rules)
        shell, pending = Shell(execution, environment), ""
        for line in recipe:
            with execution.inside(line.place, line.conditions):
                for text in re.split(r"(?<!\\)\n", self._expand(line.text)):  # a `define` gives several
                    command = text.lstrip("@+- \t")
                    if is_one_shell:
                        pending = shell.feed(f"{pending}{command}\n")
                    else:
                        Shell(execution, environment).run(command, Snippet())
        execution.context = before

    def _declare(self, node: Node, source: ScriptSource, code: bytes, evaluated_at: Place | None) -> None:
        execution, whole = self._execution, code[node.start_byte : node.end_byte].decode(errors="replace").rstrip()
        row = node.start_point.row
        last_row = row if node.type == "rule" else row + whole.count("\n")
        place = evaluated_at or Place(source, source.anchor(row, last_row), "")
        if node.type == "rule":
            self._declare_rule(node, code, place)
        elif node.type == "recipe_line" and self.rules:
            place = place._replace(function=self.rules[-1].target)
            self._recipe.append(RecipeLine(whole, place, execution.context.conditions))
        elif node.type == "variable_assignment" and _field(node, code, "name") == "$":  # see `_masked_line`
            with execution.inside(place):
                self._expand(whole)
        elif node.type in ("variable_assignment", "shell_assignment", "define_directive"):
            self._declare_variable(node, code, place)
            return
        elif node.type == "export_directive":
            self._exported.update(self._variables if whole == "export" else _field(node, code, "variables").split())
            self._exports_all |= whole == "export"
        elif node.type == "include_directive":
            for name in self._expand(_field(node, code, "filenames")).split():
                with execution.inside(place):
                    if execution.may_call() and (included := execution.project.script(execution, name)):
                        self.read(included)
        elif node.is_error and kpt.spells_init(whole.encode()):
            execution.problems.add(Problem(source.region(place.anchor), "this part of the Makefile cannot be parsed"))
        for child in node.named_children:
            branch = child.id if child.type in ("else_directive", "elsif_directive") else 0
            choice = Condition((source.path, node.start_byte), branch)
            with execution.inside(None, [choice] if node.type == "conditional" else []):
                self._declare(child, source, code, evaluated_at)

    def _declare_rule(self, node: Node, code: bytes, place: Place) -> None:
        self._recipe = []
        head = node.named_children[0]
        with self._execution.inside(place):
            targets = self._expand(code[head.start_byte : head.end_byte].decode(errors="replace")).split()
            names = self._expand(" ".join(_field(node, code, kind) for kind in _PREREQUISITE_FIELDS))
        for target in (target for target in targets if target != "\\"):
            stem = _stem(_field(node, code, "target").strip(), target)  # of a static pattern rule
            needed = names.replace("\\\n", " ").replace("%", stem or "%").split()
            self.rules.append(Rule(target, needed, self._recipe, place._replace(function=target)))
            if stem not in ("", "%"):
                self._target_specific.append((target, Assignment("*", ":=", stem)))

    def _declare_variable(self, node: Node, code: bytes, place: Place) -> None:
        name = self._expand(_field(node, code, "name"))
        operator, value = _field(node, code, "operator"), _field(node, code, "value")
        if node.type != "define_directive":
            value = re.split(r"(?<!\\)#", re.sub(r"\s*\\\n\s*", " ", value))[0].strip()
        value = self._execution.literal(f"$(shell {value})" if operator == "!=" else value)
        if self._exports_all or "export" in place.source.quote(place.anchor):
            self._exported.add(name)
        if targets := self._expand(_field(node, code, "target_or_pattern")).split():
            self._target_specific += [(target, Assignment(name, operator, value)) for target in targets]
        else:
            with self._execution.inside(place):
                self._assign(name, operator, value)

    def _assign(self, name: str, operator: str, value: str) -> None:
        old = self._variables.get(name)
        if name in self._overrides or (operator == "?=" and (old is not None or not value)):
            return
        if operator.startswith(":"):
            value = self._expand(value).replace("$", "$$")
        if operator == "+=" and old:
            value = f"{old} {value}"
        if not self._execution.keeps_old(name, len(old or ""), len(value)):
            self._variables[name] = value

    def _expand(self, text: str) -> str:
        return _replace_references(text, self._reference)[:MAX_LENGTH]

    def _value(self, name: str, bound: Mapping[str, str] | None = None) -> str:
        self._execution.spend()
        if name not in self._variables or name in self._expanding:
            return "" if name.isdecimal() else self._execution.variable(name)
        self._expanding.append(name)
        value = self._expand_with(self._variables[name], bound or {})
        self._expanding.pop()
        return value

    def _expand_with(self, text: str, bound: Mapping[str, str]) -> str:
        hidden = {name: self._variables.get(name, "") for name in bound}
        self._variables.update(_escaped(bound))
        value = self._expand(text)
        self._variables.update(hidden)
        return value

    def _reference(self, written: str) -> str:
        execution, inner = self._execution, written[2:-1] if len(written) > 2 else written[1:]
        if inner == "$":
            return "$"
        call = re.fullmatch(r"(?s)([a-z-]+)\s+(.*)", inner)
        if not call:
            name, colon, substitution = self._expand(inner).partition(":")
            old, _, new = substitution.partition("=")
            return _substituted(old, new, self._value(name)) if colon else self._value(name)
        name, raw = call[1], _arguments(call[2])
        if name == "shell":
            return Shell(execution, {}).run(self._expand(call[2]), Snippet())
        if name == "eval" and isinstance((place := execution.context.stack[-1]).source, ScriptSource):
            self._parse(f"{self._expand(call[2])}\n", place.source, place)
            return ""
        if name == "foreach" and len(raw) == 3:
            items = self._expand(raw[1]).split()[:MAX_ITERATIONS]
            return " ".join(self._expand_with(raw[2], {raw[0].strip(): item}) for item in items)
        if name == "if" and len(raw) > 1:
            test = self._expand(raw[0]).strip()
            with execution.inside(None, [Condition(test, True)] if execution.unknowns(test) else []):
                return execution.literal(self._expand(raw[1] if test else "".join(raw[2:])))
        arguments = [self._expand(argument) for argument in raw]
        first = arguments[0].strip()
        if name == "call":
            return self._value(first, {str(number): argument for number, argument in enumerate(arguments)})
        if name in ("info", "warning", "error"):
            return ""
        if name in ("strip", "abspath", "realpath", "wildcard", "sort", "lastword", "firstword", "or"):
            return posixpath.join(execution.context.folder, first) if name.endswith("path") else first
        if name == "dir" and "/" in first:
            return f"{posixpath.dirname(first)}/"
        if name in ("addprefix", "addsuffix", "patsubst") and len(arguments) > 1:
            new = {"addprefix": f"{first}%", "addsuffix": f"%{first}"}.get(name, arguments[1].strip())
            return _substituted(first if name == "patsubst" else "%", new, arguments[-1])
        return execution.derived(name, *arguments)


def _field(node: Node, code: bytes, name: str) -> str:
    """Its text in the file, and not in the masked copy that was parsed."""
    parts = node.children_by_field_name(name)
    return code[parts[0].start_byte : parts[-1].end_byte].decode(errors="replace") if parts else ""


def _escaped(values: Mapping[str, str]) -> dict[str, str]:
    return {name: value.replace("$", "$$") for name, value in values.items()}


def _stem(pattern: str, word: str) -> str:
    """What `%` stands for, if the word matches."""
    before, percent, after = pattern.partition("%")
    matches = percent and word.startswith(before) and word.endswith(after)
    return word[len(before) : len(word) - len(after)] if matches else ""


def _substituted(old: str, new: str, words: str) -> str:
    old, new = (old, new) if "%" in old else (f"%{old}", f"%{new}")
    return " ".join(new.replace("%", _stem(old, word)) if _stem(old, word) else word for word in words.split())


def _references(text: str) -> Iterator[tuple[int, int]]:
    """The spans of the outermost `$X`, `$(...)` and `${...}`. Like make, this counts brackets and ignores quotes."""
    start, depth, opening = 0, 0, ""
    for token in re.finditer(r"\$.|[(){}]", text):
        if depth:
            depth += (token[0][-1] == opening) - (token[0][-1] == (")" if opening == "(" else "}"))
            if not depth:
                yield start, token.end()
        elif token[0] in ("$(", "${"):
            start, depth, opening = token.start(), 1, token[0][1]
        elif token[0][0] == "$":
            yield token.span()


def _replace_references(text: str, replacement: Callable[[str], str]) -> str:
    parts, done = [], 0
    for start, end in _references(text):
        parts += [text[done:start], replacement(text[start:end])]
        done = end
    return "".join([*parts, text[done:]])


def _arguments(text: str) -> list[str]:
    commas = [-1, *(comma.start() for comma in re.finditer(",", _replace_references(text, _filler))), len(text)]
    return [text[start + 1 : end] for start, end in pairwise(commas)]


def _masked(code: bytes) -> bytes:
    """The grammar trips over much that make accepts in values and recipes, so it is shown only the file's structure."""
    text = _LOGICAL_LINE.sub(lambda line: _masked_line(line[0]), code.decode("latin-1"))
    return text.encode("latin-1")


def _masked_line(line: str) -> str:
    line = _MODIFIER.sub(lambda modifier: " " * len(modifier[0]), _replace_references(line, _filler))
    if _INDENTED_ASSIGNMENT.match(line):
        line = line.replace("\t", " ")
    if _BARE_CALL.fullmatch(line):
        line = line.replace("xx", "x=", 1)  # which reads as an assignment to `$`
    if test := _TEST.fullmatch(line):
        return f"{test[1]}(x,{_filler(test[2])})"
    head = _HEAD.match(line)
    return line[: head.end()] + _filler(line[head.end() :]) if head else line


def _filler(text: str) -> str:
    """A run of `x` that keeps offsets and lines as they are."""
    return re.sub(r"[^\n\\]|\\(?!\n)", "x", text)
