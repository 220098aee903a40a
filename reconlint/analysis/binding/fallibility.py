"""Whether a call can fail. Where its signature cannot be read, the use that is made of its last result tells."""

from __future__ import annotations

from reconlint.analysis.binding.calls import Calls
from reconlint.analysis.binding.error_variables import holds_error, is_error_type
from reconlint.analysis.binding.outbound import request_verb
from reconlint.analysis.frames import Site
from reconlint.analysis.values import is_api_type
from reconlint.frameworks.words import handles_error, says_error
from reconlint.ir.expressions import Expr, Op, Var
from reconlint.ir.instructions import Assign, Branch, Call, Return


def can_fail(calls: Calls, site: Site) -> bool:
    if calls.python:
        return True
    if site.signature or site.is_readable:
        of = calls.result_type(site, -1)
        return bool(
            of and (of.name == "error" or "Error" in of.name or (of.name.endswith("Status") and not is_api_type(of)))
        )
    if not site.call.results:  # a dropped error, where a context shows that the call leaves the process
        first = calls.subject(site, 0)
        return bool(first and calls.is_context(first))
    if not site.args and len(site.call.results) == 1 and site.name.startswith("Get"):
        return False  # `if part := reply.GetPart(); part != nil`
    last, code = site.call.results[-1], site.frame.code
    if not last.name:
        after = code[site.index + 1]
        if isinstance(after, Branch) and _compares_with_nil(after.test, last):  # `if api.Delete(id) != nil`
            return request_verb(site) == "delete"
        if not isinstance(after, Return) or after.values[-1:] != (last,):
            return _is_given_as_error(site) or _goes_to_error_parameter(calls, site)
        of = site.frame.function.results[-1].type
        return bool(of and of.name in ("error", "Event"))
    if last.name == "_" or holds_error(last) or _goes_to_error_parameter(calls, site):
        return True
    tests = (step.test for step in code[site.index + 1 : site.index + 4] if isinstance(step, Branch))
    return any(_compares_with_nil(test, last) for test in tests)


def _goes_to_error_parameter(calls: Calls, site: Site) -> bool:
    """`check(api.Delete(id))`, where the helper is declared to take an error."""
    result, frame = site.call.results[-1], site.frame
    for at, user in enumerate(frame.code[site.index + 1 : site.index + 4], site.index + 1):
        if request_verb(site) in ("create", "delete") and isinstance(user, Call) and result in user.args:
            helper = calls.site(frame, at)
            function = helper.callees[0][0].function if helper.is_readable else None
            pairs = calls.binder.pair_arguments(helper, function, bool(function.receiver)) if function else ()
            takers = [param for param, arg in pairs if arg is result]
            takers += function.params[-1:] if function and len(user.args) == 1 else ()  # it takes all the results
            return any(is_error_type(param.type) for param in takers)
    return False


def _compares_with_nil(test: Expr, var: Var) -> bool:
    return isinstance(test, Op) and test.args[:1] == (var,) and getattr(test.args[-1], "value", 0) is None


def _is_given_as_error(site: Site) -> bool:
    """`IgnoreNotFound(api.Delete(id))`, or `errs = append(errs, api.Delete(id))`."""
    result = site.call.results[-1]
    for user in site.frame.code[site.index + 1 : site.index + 4]:
        if isinstance(user, Call) and result in user.args:
            return request_verb(site) in ("create", "delete") and handles_error(getattr(user.callee, "name", ""))
        if isinstance(user, Assign) and isinstance(user.value, Op) and result in user.value.args:
            is_error = request_verb(site) == "delete" or says_error(getattr(user.target, "name", ""))
            return user.value.op == "append" and is_error
    return False
