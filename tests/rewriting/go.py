"""Rewrites of Go source. Each takes a Text and a random generator."""

import re
from itertools import pairwise

import tree_sitter_go
from tree_sitter import Language, Parser

from rewriting.text import REMARK, apart, join, meaningless_names

_PARSER = Parser(Language(tree_sitter_go.language()))
_FUNCTIONS = ("function_declaration", "method_declaration")
_SCOPES = (
    *(*_FUNCTIONS, "func_literal", "function_type", "method_elem", "block", "statement_list", "communication_case"),
    *("if_statement", "for_statement", "expression_switch_statement", "type_switch_statement"),
)
_PARAMETERS = ("parameter_declaration", "variadic_parameter_declaration")
_LITERALS = ("interpreted_string_literal", "raw_string_literal", "rune_literal")


def is_valid(data):
    return not _parse(data).has_error


def rename_locals(text, chance):
    rename = meaningless_names(chance)
    return text.edited([_replace(text, it, rename(it.text)) for it in _locals(_parse(text.data))])


def rename_imports(text, chance):
    root = _parse(text.data)
    local, rename, edits = _locals(root), meaningless_names(chance), []
    qualifiers = [it.child_by_field_name("package") for it in _find(root, "qualified_type")]
    qualifiers += [it.child_by_field_name("operand") for it in _find(root, "selector_expression")]
    for spec in _find(root, "import_spec"):
        alias, path = spec.child_by_field_name("name"), spec.child_by_field_name("path")
        name = alias.text if alias else re.sub(rb"(?<!k8s\.io)/v[2-9]$", b"", path.text[1:-1]).rpartition(b"/")[2]
        uses = [it for it in qualifiers if it.text == name and it not in local]
        if uses:
            edits += [(spec.start_byte, path.start_byte, f"p{rename(name)} ")]
            edits += [_replace(text, it, f"p{rename(name)}") for it in uses]
    return text.edited(edits)


def add_comments(text, chance):
    root = _parse(text.data)
    edits = [(it.start_byte, it.start_byte, f"// {REMARK}\n") for it in _statements(root)]
    gaps = [it.end_byte for it in _tokens(root) if it.type in ("(", ",", "{", ":=", "return", "if")]
    return text.edited(edits + [(at, at, f" /* {REMARK} */ ") for at in gaps if chance.random() < 0.3])


def add_logging(text, chance):
    root = _parse(text.data)
    call = chance.choice(['tracing.V(4).Info("étape")\n', 'tracing.Infof("step %d", 1)\n'])
    edits = [(it.start_byte, it.start_byte, call) for it in _statements(root)]
    header = next(_find(root, "package_clause")).end_byte
    return text.edited([(header, header, '\nimport tracing "k8s.io/klog/v2"'), *edits])


def unformat(text, chance):
    """Changes the white space within lines: indentation, and the gaps around operators and punctuation."""
    tokens, edits = list(_tokens(_parse(text.data))), []
    for before, after in pairwise(tokens):
        gap = text.data[before.end_byte : after.start_byte]
        may_touch = {before.type, after.type} & {",", ":=", "==", "!=", "(", ")", "{", "}"}
        if b"\n" in gap:
            edits.append((before.end_byte, after.start_byte, chance.choice(["\n", " \n  ", "\n\n\t"])))
        elif gap or before.type in ("(", "{") or after.type in (")", "}", ","):
            edits.append((before.end_byte, after.start_byte, chance.choice(["" if may_touch else " ", "  ", "\t"])))
    return text.edited(edits)


def invert_conditions(text, chance):
    edits = []
    for node in _find(_parse(text.data), "if_statement"):
        test, then, otherwise = map(node.child_by_field_name, ("condition", "consequence", "alternative"))
        first = _of(text, otherwise) if otherwise else "{\n}"
        if otherwise and otherwise.type == "if_statement":
            first = join("{\n", first, "\n}")
        edits.append(
            (test.start_byte, node.end_byte, join(_negated(text, test), " ", first, " else ", _of(text, then)))
        )
    return text.edited(apart(edits, chance))


def extract_helpers(text, chance):
    """Moves one run of statements out of each function: either one that ends in a return, or one that has none."""
    root, edits = _parse(text.data), []
    local = _locals(root)
    for function in _find(root, *_FUNCTIONS):
        blocks = [
            it for it in _find(function, "statement_list") if _around(it, "func_literal", *_FUNCTIONS) == function
        ]
        lists = [[it for it in block.named_children if it.type != "comment"] for block in blocks]
        runs = [run for it in lists for at in range(len(it)) for run in (it[at:], it[at : at + 1])]
        moves = (_move(text, function, run, local) for run in chance.sample(runs, len(runs)))
        edits += next(filter(None, moves), [])
    return text.edited(edits)


def _move(text, function, run, local):
    start, end = run[0].start_byte, run[-1].end_byte
    nodes = [node for it in run for node in _walk(it)]
    kinds = {it.type for it in nodes}
    is_tail = run[-1].type == "return_statement"
    results, receiver = function.child_by_field_name("result"), function.child_by_field_name("receiver")
    if (
        kinds & {"defer_statement", "break_statement", "continue_statement", "goto_statement", "labeled_statement"}
        or "call_expression" not in kinds
        or ("return_statement" in kinds and not is_tail)
        or (is_tail and results and any(_find(results, "identifier")))
        or function.child_by_field_name("type_parameters")
        or any(start <= declared.start_byte < end <= use.start_byte for use, declared in local.items())
    ):
        return None
    uses = [it for it in nodes if it in local and local[it].start_byte < start]
    types = {it.text.decode(): _type(local[it]) for it in uses}
    is_shared = not is_tail or any(it.start_byte < start for it in _find(function, "func_literal", "defer_statement"))
    if None in types.values() or any(_needs_the_variable(it, types[it.text.decode()], is_shared) for it in uses):
        return None
    name = f"part{start}"
    this = next(_find(receiver, "identifier"), None) if receiver else None
    method = this is not None and this in map(local.get, uses)
    if method:
        del types[this.text.decode()]
    call = f"{'return ' if is_tail and results else ''}{this.text.decode() + '.' if method else ''}{name}"
    call += f"({', '.join(types)}){'; return' if is_tail and not results else ''}"
    header = f"\n\nfunc {receiver.text.decode() + ' ' if method else ''}{name}"
    header += f"({', '.join(map(' '.join, types.items()))}) {results.text.decode() if is_tail and results else ''} {{\n"
    return [
        (start, end, join(call, origin=text.span(start, end))),
        (function.end_byte, function.end_byte, join(header, text[start:end], "\n}")),
    ]


def _needs_the_variable(use, of, is_shared):
    """Whether passing a copy of the variable would change the meaning."""
    is_assigned = use.parent.type in ("inc_statement", "dec_statement") or (
        use.parent.type == "expression_list" and use.parent.parent.child_by_field_name("left") == use.parent
    )
    is_reference = of.startswith(("*", "[]", "map[", "func")) or re.search(r"(Context|Request|error|string|bool)$", of)
    return not is_reference or (is_shared and (is_assigned or use.parent.type == "unary_expression"))


def _type(declared):
    """The type of a variable, where its declaration spells it out."""
    if declared.parent.type in ("parameter_declaration", "var_spec"):
        written = declared.parent.child_by_field_name("type")
        return written and written.text.decode()
    if declared.text == b"err":
        return "error"
    literal = re.fullmatch(r"\w+ := (&?)([\w.\[\]]+)\{.*\}", declared.parent.parent.text.decode(), re.DOTALL)
    return literal and ("*" if literal[1] else "") + literal[2]


def _negated(text, test):
    operator = test.child_by_field_name("operator")
    opposite = {"==": "!=", "!=": "==", "!": ""}.get(operator.type) if operator else None
    if opposite is None:
        return join("!(", _of(text, test), ")")
    return join(text[test.start_byte : operator.start_byte], opposite, text[operator.end_byte : test.end_byte])


def _locals(root):
    """Maps each mention of a local variable, parameter or result to its declaration."""
    found = {}

    def visit(node, scopes):
        if node.type == "identifier" and not _is_field_name(node):
            declared = next((it[node.text] for it in reversed(scopes) if node.text in it), None)
            if declared:
                found[node] = declared
        names = _declared(node) if scopes else []
        is_body = node.type in ("block", "statement_list") and node.parent.type in ("block", *_FUNCTIONS)
        if node.type in _SCOPES and not (is_body and node.parent.type != node.type):
            scopes = [*scopes, {}]
        for child in node.named_children:
            if child not in names and not (names and child == names[0].parent):
                visit(child, scopes)
            if names and (child == node.child_by_field_name("value") or child == node.named_children[-1]):
                found.update({it: scopes[-1].setdefault(it.text, it) for it in names if it.text != b"_"})

    visit(root, [])
    return found


def _declared(node):
    if node.type in (*_PARAMETERS, "var_spec", "const_spec"):
        return [it for it in node.children_by_field_name("name") if it.is_named]
    if any(it.type == ":=" for it in node.children):
        return (node.child_by_field_name("left") or node.child_by_field_name("alias")).named_children
    return []


def _is_field_name(node):
    element = node.parent.parent
    if element.type != "keyed_element" or element.named_children[0] != node.parent:
        return False
    of = element.parent.parent.child_by_field_name("type")
    return not (of and of.type == "map_type")


def _parse(data):
    return _PARSER.parse(data).root_node


def _walk(node):
    yield node
    for child in node.children if node.type not in _LITERALS else ():
        yield from _walk(child)


def _find(node, *kinds):
    return (it for it in _walk(node) if it.type in kinds)


def _around(node, *kinds):
    return node if node.type in kinds else _around(node.parent, *kinds)


def _tokens(root):
    return (it for it in _walk(root) if it.type in _LITERALS or (not it.children and it.text.strip()))


def _statements(root):
    return [it for block in _find(root, "statement_list") for it in block.named_children if it.type != "comment"]


def _of(text, node):
    return text[node.start_byte : node.end_byte]


def _replace(text, node, new):
    return node.start_byte, node.end_byte, join(new, origin=text.origins[node.start_byte])
