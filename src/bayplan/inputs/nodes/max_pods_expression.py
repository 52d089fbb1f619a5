"""nodeadm's `maxPodsExpression`: the part of CEL that is integer arithmetic and `a ? b : c`."""

import ast
import operator
import re
from collections.abc import Callable, Mapping

from bayplan.model.instance_types import InstanceType

_LONGEST = 300
_CONDITIONAL = re.compile(r"([^?:]+)\?([^?:]+):(.+)")
_OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}


def evaluate_max_pods(expression: str, instance: InstanceType) -> int | None:
    """None where it is beyond this reader, or gives no usable number."""
    if len(expression) > _LONGEST:
        return None
    names = {
        "default_enis": instance.max_enis,
        "ips_per_eni": instance.ips_per_eni,
        "max_pods": instance.eni_max_pods,
    }
    try:
        pods = _evaluate_text(" ".join(expression.split()), names)
    except (SyntaxError, ValueError, KeyError, ZeroDivisionError):
        return None
    return pods if 0 < pods < 2**31 else None


def _evaluate_text(text: str, names: Mapping[str, int]) -> int:
    if parts := _CONDITIONAL.fullmatch(text):
        return _evaluate_text(parts[2] if _evaluate_text(parts[1], names) else parts[3], names)
    return _evaluate(ast.parse(text.strip(), mode="eval").body, names)


def _evaluate(node: ast.expr, names: Mapping[str, int]) -> int:
    match node:
        case ast.Constant(int(number)):
            return number
        case ast.Name(name):
            return names[name]
        case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]):
            return _OPERATORS[type(sign)](_evaluate(left, names), _evaluate(right, names))
    raise ValueError("not integer arithmetic")
