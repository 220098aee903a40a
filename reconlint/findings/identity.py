"""What makes a finding the same one in another revision: its rule, its controller and the call that fails."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from reconlint.findings.digests import code_digest, digest
from reconlint.findings.ignores import BAD_IGNORE
from reconlint.findings.model import NOT_ANALYSED, Finding, Step, Tier
from reconlint.findings.operands import CallerOf, Operands, Position, callee_name, expressions, positions
from reconlint.ir.declarations import Function, Signature
from reconlint.ir.expressions import Attr
from reconlint.ir.instructions import Call
from reconlint.ir.source import Region
from reconlint.project.files import Files
from reconlint.project.symbols import Symbols


class Site(NamedTuple):
    """A call as it is written."""

    path: str
    function: str
    text: str
    before: str  # the text of the instruction before it, and of the call before that: they tell it from its copies
    copies: int  # how often the function has that text

    @property
    def owner(self) -> tuple[str, str]:
        return self.path, self.function


class Identity(NamedTuple):
    """Texts, and all fields from `subject` to `arguments` but `call`, are digests."""

    path: str
    function: str
    rule: str
    tier: Tier
    controller_path: str
    controller: str
    subject: str = ""  # what the controller reconciles
    call: str = ""  # the name of the function that fails
    body: str = ""  # what that function does, if it is the project's own and so may be renamed
    types: str = ""  # of the call's arguments
    arguments: tuple[str, ...] = ()  # what each is made from. For a finding about no call, the code that it is about
    sites: tuple[Site, ...] = ()  # the call, then the calls that hand it its arguments

    @property
    def paths(self) -> set[str]:
        return {self.path, self.controller_path, *(site.path for site in self.sites)}

    def moved(self, move: Callable[[str], str]) -> Identity:
        sites = tuple(site._replace(path=move(site.path)) for site in self.sites)
        return self._replace(path=move(self.path), controller_path=move(self.controller_path), sites=sites)


class Revision:
    """Reads identities from one state of a project's sources."""

    def __init__(
        self, files: Files, symbols: Callable[[str], Symbols], cut_off: Mapping[Region, Iterable[str]]
    ) -> None:
        """`symbols` is asked by suffix. `cut_off` has the code that a controller reaches, by its `not-analysed`."""
        self.files = files
        self._symbols_of = symbols
        self._cut_off = cut_off
        self._sites: dict[tuple[str, str], dict[Position, Site]] = {}

    def identify(self, finding: Finding) -> Identity:
        path = finding.at.region.path
        controller_path = finding.controller_path or path
        identity = Identity(path, finding.function, finding.rule, finding.tier, controller_path, finding.controller)
        if finding.rule == NOT_ANALYSED:
            return identity._replace(arguments=(self._unanalysed_digest(finding.at),))
        identity = identity._replace(subject=self._subject_of(finding))
        cause = _cause(finding)
        symbols = self._symbols(cause.region.path)
        position = self._position(cause)
        if not symbols and finding.rule != BAD_IGNORE:  # a command in a script
            words = cause.code.replace("\\", " ").split()
            return identity._replace(arguments=tuple(sorted(_short_digest([word.strip("\"'")]) for word in words)))
        if not symbols or not position:
            code = "" if _last_name(cause.function) == cause.code else cause.code
            return identity._replace(arguments=(code_digest(code, cause.region.path),))
        return self._describe(identity, position, symbols, lambda function: self._caller(function, finding))

    def identities_in_helper(self, finding: Finding, identity: Identity) -> list[Identity]:
        """Where a finding blames the call of a helper, its identity if each instruction there were the cause."""
        position = self._position(_cause(finding))
        symbols = self._symbols(position.function.source.path) if position else None
        if not position or not symbols or not isinstance(position.instruction, Call):
            return []
        helper = Operands(symbols, lambda function: None).callee(position.instruction, position)
        if not isinstance(helper, Function):
            return []

        def caller_of(function: Function) -> Position | None:
            return position if function is helper else self._caller(function, finding)

        return [self._describe(identity, inner, symbols, caller_of) for inner in self.sites(*_path_and_name(helper))]

    def calls(self, path: str, caller: str, callee: str) -> bool:
        return any(_is_call_of(position, _last_name(callee)) for position in self.sites(path, caller))

    def sites(self, path: str, function: str) -> dict[Position, Site]:
        if (path, function) not in self._sites:
            found = [position for namesake in self._functions(path, function) for position in positions(namesake)]
            quotes = [position.function.source.quote(position.instruction.anchor) for position in found]
            texts = [code_digest(quote, path)[:8] for quote in quotes]
            copies = Counter({at.instruction.anchor: text for at, text in zip(found, texts, strict=True)}.values())
            self._sites[path, function] = sites = {}
            for index, position in enumerate(found):
                # Calls among the arguments are instructions too, and come first.
                earlier = (other for other in reversed(range(index)) if quotes[other] not in quotes[index])
                previous = next(earlier, index)
                call = next((other for other in earlier if isinstance(found[other].instruction, Call)), index)
                before = digest(texts[previous], texts[call])[:8]
                sites[position] = Site(path, function, texts[index], before, copies[texts[index]])
        return self._sites[path, function]

    def declares(self, path: str, name: str, subject: str | None = None) -> bool:
        """Whether the file has that function, as the controller of `subject` if one is given.

        True also if the file is there but cannot be read or parsed.
        """
        if path not in self.files.paths:
            return False
        symbols = self._symbols(path)
        if not symbols or not name:
            return True
        if any(subject in (None, _subject(symbols, function)) for function in self._functions(path, name)):
            return True
        return path in self.files.unreadable or any(problem.region.path == path for problem in symbols.problems())

    def files_with(self, name: str) -> list[str]:
        """The files that may declare or call the function or method."""
        *receiver, last = (re.escape(part.encode()) for part in name.split("."))
        patterns = [re.compile(pattern) for pattern in (*receiver, rb"\b%b\s*\(" % last)]
        word = name.partition(".")[0].encode()
        contents = ((path, self.files.read(path)) for path in self.files.paths)
        return [path for path, text in contents if word in text and all(pattern.search(text) for pattern in patterns)]

    def _describe(self, identity: Identity, position: Position, symbols: Symbols, caller_of: CallerOf) -> Identity:
        operands = Operands(symbols, caller_of)
        instruction = position.instruction
        words = [operands.words(expr, position) for expr in expressions(instruction)]
        if isinstance(instruction, Call):
            if isinstance(instruction.callee, Attr):
                words[0] = {".", *words[0]} - {"Client"}  # so that `r.Status().Update` is no `r.Update` with more
            body = _body_digest(operands.callee(instruction, position))
            identity = identity._replace(call=callee_name(instruction), body=body, types=_types(operands, position))
        sites = (self.sites(*_path_and_name(site.function)).get(site) for site in (position, *operands.callers))
        arguments = sorted(map(_short_digest, words))
        return identity._replace(arguments=tuple(arguments), sites=tuple(filter(None, sites)))

    def _symbols(self, path: str) -> Symbols | None:
        return self._symbols_of(path[-3:]) if path.endswith((".go", ".py")) and path in self.files.paths else None

    def _functions(self, path: str, name: str) -> list[Function]:
        symbols = self._symbols(path)
        return [function for function in symbols.code(path) if function.title == name] if symbols else []

    def _position(self, step: Step) -> Position | None:
        sites, text = self.sites(step.region.path, step.function), code_digest(step.code, step.region.path)[:8]
        alike = (position for position, site in sites.items() if site.text == text)
        found = [at for at in alike if at.function.source.region(at.instruction.anchor) == step.region]
        return max(found, key=lambda position: isinstance(position.instruction, Call), default=None)

    def _caller(self, function: Function, finding: Finding) -> Position | None:
        """The call of `function` that the finding's trace passes, or else the only one on the trace or in its file."""
        on_trace = [(step.region.path, step.function) for step in finding.trace]
        calls = self._calls_in([(finding.controller_path, finding.controller), *on_trace], function)
        if not calls and function.title != finding.controller and (symbols := self._symbols(function.source.path)):
            nearby = (other for other in symbols.functions(function.source.path) if function.name in other.text)
            calls = self._calls_in(map(_path_and_name, nearby), function)
        passed = {step.region for step in finding.trace}
        calls = [call for call in calls if call.function.source.region(call.instruction.anchor) in passed] or calls
        return calls[0] if len(calls) == 1 else None

    def _calls_in(self, callers: Iterable[tuple[str, str]], callee: Function) -> list[Position]:
        found = (
            position
            for caller in dict.fromkeys(callers)
            if caller != _path_and_name(callee)
            for position in self.sites(*caller)
        )
        return [position for position in found if callee.name and _is_call_of(position, callee.name)]

    def _subject_of(self, finding: Finding) -> str:
        symbols = self._symbols(finding.controller_path)
        namesakes = self._functions(finding.controller_path, finding.controller)
        if not symbols or not namesakes:
            return ""
        # Python lets several handlers have one name.
        lines = [step.region.line for step in finding.trace if step.function == finding.controller]
        above = [handler for handler in namesakes if lines and handler.source.region(handler.anchor).line <= lines[0]]
        return _subject(symbols, above[-1] if above else namesakes[0])

    def _unanalysed_digest(self, at: Step) -> str:
        """Go is parsed one function at a time, so an error there costs only that function."""
        path, line = at.region.path, at.region.line
        symbols = self._symbols(path)
        source = symbols.source(path) if symbols else None
        if not symbols or not source or not source.lines():
            return self.files.checksum(path)
        starts = [source.region(function.anchor).line for function in symbols.functions(path)]
        starts = starts if symbols.language == "go" and starts and min(starts) <= line else []
        first = max((start for start in starts if start <= line), default=1)
        end = min((start - 1 for start in starts if start > line), default=None)
        texts = ["\n".join(source.lines()[first - 1 : end]), *sorted(self._cut_off.get(at.region, ()))]
        return digest(*(code_digest(text, path) for text in texts))


def fingerprints(findings: Sequence[Finding], prefix: str = "") -> list[str]:
    """A distinct, lasting name for each finding. `prefix` goes before each path."""
    seen: Counter[tuple[str, ...]] = Counter()
    names = [""] * len(findings)
    # The default tier is counted first, so that --strict renames nothing.
    for index, finding in sorted(enumerate(findings), key=lambda pair: pair[1].tier == "strict"):
        path = finding.at.region.path
        key: tuple[str, ...] = (finding.rule, prefix + path, finding.function, code_digest(finding.at.code, path))
        if finding.is_in_helper:
            key += (prefix + finding.controller_path, finding.controller)
        seen[key] += 1
        names[index] = digest(*key, str(seen[key]))
    return names


def _cause(finding: Finding) -> Step:
    """A trace may open with the calls that lead to the cause, and extracting a helper adds one."""
    cause = finding.cause or finding.at
    for step, following in zip(finding.trace, finding.trace[1:], strict=False):
        callee = _last_name(following.function)
        if step == cause and following.function != step.function and re.search(rf"\b{re.escape(callee)}\(", step.code):
            cause = following
    return cause


def _subject(symbols: Symbols, controller: Function) -> str:
    """The event and resource that its decorators name, or else the types in its first `Get`."""
    operands = Operands(symbols, lambda function: None)
    decorators = (decorator for decorator in controller.decorators if decorator.args)
    parts = (part for decorator in decorators for part in (decorator.callee, *decorator.args))
    if words := {word for part in parts for word in operands.words(part, Position(controller, 0))}:
        return _short_digest(words)
    for position in positions(controller):
        if _is_call_of(position, "Get"):
            return _types(operands, position)
    return ""


def _types(operands: Operands, position: Position) -> str:
    instruction = position.instruction
    arguments = instruction.args if isinstance(instruction, Call) else ()
    names = {operands.type_name(argument, position) for argument in arguments} - {"", "Context"}
    return _short_digest(names) if names else ""


def _body_digest(callee: object) -> str:
    if isinstance(callee, Function):
        calls = (position.instruction for position in positions(callee))
        return _short_digest(callee_name(call) for call in calls if isinstance(call, Call))
    return _short_digest([callee.owner.name]) if isinstance(callee, Signature) else ""


def _is_call_of(position: Position, name: str) -> bool:
    return isinstance(position.instruction, Call) and callee_name(position.instruction) == name


def _last_name(title: str) -> str:
    return title.rpartition(".")[2]


def _path_and_name(function: Function) -> tuple[str, str]:
    return function.source.path, function.title


def _short_digest(words: Iterable[str]) -> str:
    return digest(*sorted(set(words)))[:8]
