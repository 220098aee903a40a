"""Rewrites of Python source. Each takes a Text and a random generator."""

import ast
import io
import re
import tokenize

from rewriting.text import REMARK, apart, join, meaningless_names

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
# kopf passes these by keyword, and functions pass them on with `**kwargs`. Their names are an API.
_KOPF_KEYWORDS = {
    *("annotations", "body", "diff", "event", "labels", "logger", "memo", "meta", "name", "namespace", "new", "old"),
    *("param", "patch", "reason", "resource", "retry", "runtime", "settings", "spec", "started", "status", "stopped"),
    *("type", "uid"),
}


def is_valid(data):
    try:
        ast.parse(data)
    except SyntaxError:
        return False
    return True


class _Module:
    def __init__(self, text):
        self.text = text
        self.tree = ast.parse(text.data)
        self.nodes = list(ast.walk(self.tree))
        self.parents = {child: node for node in self.nodes for child in ast.iter_child_nodes(node)}
        self.bindings = {}  # (scope, name): the nodes that bind it
        for node in self.nodes:
            if name := _bound_by(node):
                self.bindings.setdefault((next(self.scopes(node)), name), []).append(node)
        self.starts = text.line_starts()

    def find(self, *kinds):
        return [it for it in self.nodes if isinstance(it, kinds)]

    def around(self, node):
        while node in self.parents:
            node = self.parents[node]
            yield node

    def scopes(self, node):
        """The scopes that a node can see, innermost first."""
        for child, parent in zip([node, *self.around(node)], self.around(node), strict=False):
            if isinstance(parent, (*_FUNCTIONS, ast.Lambda)):
                is_inside = child in parent.body if isinstance(parent.body, list) else child is parent.body
                if is_inside or (isinstance(node, ast.arg) and child is parent.args):
                    yield parent
            elif isinstance(parent, (*_COMPREHENSIONS, ast.ClassDef, ast.Module)):
                yield parent

    def owner(self, node, name):
        return next((it for it in self.scopes(node) if (it, name) in self.bindings), None)

    def start(self, node):
        return self.starts[node.lineno - 1] + node.col_offset

    def end(self, node):
        return self.starts[node.end_lineno - 1] + node.end_col_offset

    def lines(self, statements):
        """The span of the whole lines that they are on."""
        first = min(it.lineno for it in [statements[0], *getattr(statements[0], "decorator_list", ())])
        return self.starts[first - 1], self.starts[statements[-1].end_lineno]

    def starts_line(self, node):
        start = self.start(node)
        return not self.text.data[start - node.col_offset : start].strip() and not self.is_elif(node)

    def is_elif(self, node):
        return isinstance(node, ast.If) and self.text.data.startswith(b"elif", self.start(node))

    def statements(self):
        """Those in functions that start a line, less docstrings."""
        return [
            it
            for it in self.find(ast.stmt)
            if isinstance(next(self.scopes(it)), _FUNCTIONS) and self.starts_line(it) and not _is_docstring(it)
        ]

    def renamed(self, node, name, new):
        start = self.start(node)
        if isinstance(node, ast.ExceptHandler):
            start = self.text.data.index(b" as ", self.end(node.type)) + 4
        assert self.text.data.startswith(name.encode(), start)
        return start, start + len(name.encode()), join(new, origin=self.text.origins[start])


def keywords_in(data):
    return {it.arg for it in ast.walk(ast.parse(data)) if isinstance(it, ast.keyword)}


def rename_locals(text, chance, keywords):
    """A parameter keeps its name if that is passed by keyword: by kopf, or as one of the project's `keywords`."""
    module, rename, edits = _Module(text), meaningless_names(chance), []
    keywords = keywords | _KOPF_KEYWORDS
    declared = {name for it in module.find(ast.Global, ast.Nonlocal) for name in it.names}
    for node in module.find(ast.Name, ast.arg, ast.ExceptHandler):
        name = node.id if isinstance(node, ast.Name) else _bound_by(node)
        scope = module.owner(node, name)
        if scope is None or isinstance(scope, ast.Module | ast.ClassDef) or name in declared or name == "_":
            continue
        binders = module.bindings[scope, name]
        is_parameter = any(isinstance(it, ast.arg) for it in binders)
        is_variable = all(isinstance(it, ast.Name | ast.arg | ast.ExceptHandler) for it in binders)
        if is_variable and not (is_parameter and name in keywords):
            edits.append(module.renamed(node, name, rename(name)))
    return text.edited(edits)


def rename_imports(text, chance):
    module, rename, edits = _Module(text), meaningless_names(chance), []
    for alias in module.find(ast.alias):
        name, scope = _bound_by(alias), next(module.scopes(alias))
        uses = [it for it in module.find(ast.Name) if it.id == name and module.owner(it, name) is scope]
        if uses and module.bindings[scope, name] == [alias] and (alias.asname or "." not in alias.name):
            edits.append((module.start(alias), module.end(alias), f"{alias.name} as p{rename(name)}"))
            edits += [module.renamed(it, name, f"p{rename(name)}") for it in uses]
    return text.edited(edits)


def add_comments(text, chance):
    module = _Module(text)
    places = [(module.lines([it])[0], chance.choice([0, it.col_offset])) for it in module.statements()]
    return text.edited([(at, at, f"{' ' * indent}# {REMARK}\n") for at, indent in places])


def add_logging(text, chance):
    """Not beside `pass`: an empty NotFound arm means "nothing to do", while one that logs may report a dependency."""
    module = _Module(text)
    call = chance.choice(['tracing.debug("étape")\n', 'tracing.getLogger(__name__).info("step %d", 1)\n'])
    statements = [it for it in module.statements() if not isinstance(it, ast.Pass)]
    edits = [(module.lines([it])[0],) * 2 + (" " * it.col_offset + call,) for it in statements]
    first = next((it for it in module.tree.body if not _is_docstring(it) and "__future__" not in ast.dump(it)), None)
    return text.edited([(module.lines([first])[0],) * 2 + ("import logging as tracing\n",), *edits] if first else [])


def unformat(text, chance):
    """Indents with tabs, and changes the gaps around operators and punctuation."""
    lines, edits, depth = text.data.decode().splitlines(keepends=True), [], 0
    starts, before = text.line_starts(), None

    def offset(row, column):
        return starts[row - 1] + len(lines[row - 1][:column].encode())

    for token in tokenize.generate_tokens(io.StringIO(text.data.decode()).readline):
        depth += (token.type == tokenize.INDENT) - (token.type == tokenize.DEDENT)
        if not token.string.strip():
            continue
        if before is None or before.end[0] < token.start[0]:
            edits.append((starts[token.start[0] - 1], offset(*token.start), "\t" * depth))
        elif before.end != token.start or before.string in "([" or token.string in ")],":
            may_touch = {before.string, token.string} & {",", "=", "==", "!=", "(", ")"}
            edits.append((offset(*before.end), offset(*token.start), chance.choice(["" if may_touch else " ", "  "])))
        before = token
    return text.edited(edits)


def invert_conditions(text, chance):
    module, edits = _Module(text), []
    for node in module.find(ast.If):
        if not all(module.starts_line(it) or module.is_elif(it) for it in node.body[:1] + node.orelse[:1]):
            continue
        indent = " " * node.col_offset
        first = text[slice(*module.lines(node.orelse))] if node.orelse else f"{indent}    pass\n"
        if node.orelse and module.is_elif(node.orelse[0]):
            first = _indented(first.edited([(node.col_offset, node.col_offset + 2, "")]), 4)
        keyword = "elif" if module.is_elif(node) else "if"
        header = join(
            f"{indent}{keyword} ", _negated(module, node.test), ":\n", origin=text.origins[module.start(node)]
        )
        new = join(header, first, f"{indent}else:\n", text[slice(*module.lines(node.body))])
        edits.append((*module.lines([node]), new))
    return text.edited(apart(edits, chance))


def extract_helpers(text, chance):
    """Moves one run of statements out of each function: either one that ends it, or one that has no return."""
    module, edits = _Module(text), []
    for function in module.find(*_FUNCTIONS):
        if any(isinstance(it, _FUNCTIONS) for it in module.around(function)):
            continue
        inside = [it for it in ast.walk(function) if it is function or function is next(module.scopes(it), None)]
        blocks = [getattr(it, field, None) for it in inside for field in ("body", "orelse", "finalbody")]
        blocks = [it for it in blocks if isinstance(it, list) and it and module.starts_line(it[0])]
        runs = [run for it in blocks for at in range(len(it)) for run in (it[at:], it[at : at + 1])]
        moves = (_move(module, function, run) for run in chance.sample(runs, len(runs)))
        edits += next(filter(None, moves), [])
    return text.edited(edits)


def _move(module, function, run):
    start, end = module.lines(run)
    nodes = [node for it in run for node in ast.walk(it)]
    kinds = set(map(type, nodes))
    is_tail = run[-1] is function.body[-1] or isinstance(run[-1], ast.Return)
    names = [it for it in ast.walk(function) if isinstance(it, ast.Name) and module.owner(it, it.id) is function]
    stored = set(map(_bound_by, nodes))
    reraises = [it for it in nodes if isinstance(it, ast.Raise) and not it.exc]
    if (
        kinds & {ast.Break, ast.Continue, ast.Yield, ast.YieldFrom, ast.Global, ast.Nonlocal, ast.ClassDef}
        or ast.Call not in kinds
        or function is not next(module.scopes(run[0]))
        or (ast.Return in kinds and not is_tail)
        or any(isinstance(it, ast.Name) and it.id == "super" for it in nodes)
        or any(not any(isinstance(it, ast.ExceptHandler) and it in nodes for it in module.around(r)) for r in reraises)
        or any(it.id in stored and it not in nodes for it in names if run[-1] is not function.body[-1])
    ):
        return None
    earlier = [it.id for it in names if it in nodes and module.start(module.bindings[function, it.id][0]) < start]
    waits = bool(kinds & {ast.Await, ast.AsyncWith, ast.AsyncFor})
    call = f"part{start}({', '.join(dict.fromkeys(earlier))})"
    stand_in = f"{' ' * run[0].col_offset}{'return ' * is_tail}{'await ' * waits}{call}\n"
    helper = join(f"\n\n{'async ' * waits}def {call}:\n", module.text[start:end])
    size = len(module.text.data)
    return [(start, end, join(stand_in, origin=module.text.span(start, end))), (size, size, helper)]


def _negated(module, test):
    def source(node):
        return module.text[module.start(node) : module.end(node)]

    opposites = {ast.Eq: "!=", ast.NotEq: "==", ast.Is: "is not", ast.IsNot: "is", ast.In: "not in", ast.NotIn: "in"}
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return join("(", source(test.operand), ")")
    if isinstance(test, ast.Compare) and len(test.ops) == 1 and type(test.ops[0]) in opposites:
        return join("(", source(test.left), f") {opposites[type(test.ops[0])]} (", source(test.comparators[0]), ")")
    return join("not (", source(test), ")")


def _indented(text, columns):
    return join(*(part for line in text.lines() for part in (" " * columns, line)))


def _bound_by(node):
    if isinstance(node, ast.Name):
        return None if isinstance(node.ctx, ast.Load) else node.id
    if isinstance(node, ast.alias):
        return node.asname or re.sub(r"\..*", "", node.name)
    if isinstance(node, ast.arg):
        return node.arg
    return node.name if isinstance(node, (*_FUNCTIONS, ast.ClassDef, ast.ExceptHandler, ast.MatchAs)) else None


def _is_docstring(node):
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
