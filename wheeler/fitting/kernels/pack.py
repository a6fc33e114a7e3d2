"""Eight doubles as one Numba value.

Groups often have 10 to 50 rows, where setting up an auto-vectorised loop costs more than its
arithmetic. A pack is an LLVM vector, which LLVM lowers to whatever registers the processor has.
Packs take + - * / and comparisons, with each other and with numbers.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

WIDTH = 8

intrinsic: Callable[..., Any] = extending.intrinsic  # Its own hints count the typing context as an argument.

Pack = Any  # Packs exist only in compiled code.


class _Vector(types.Type):
    def __init__(self, name: str, element: ir.Type):
        super().__init__(name)
        self.llvm = ir.VectorType(element, WIDTH)


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector):
        super().__init__(manager, vector, vector.llvm)


PACK, MASK = _Vector("Pack", ir.DoubleType()), _Vector("Mask", ir.IntType(1))
_BITS = ir.VectorType(ir.IntType(64), WIDTH)


def _lanes(indices: Any) -> ir.Constant:
    return ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), list(indices))


def _widened(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """The arguments, with each number copied to all lanes."""
    result = []
    for value, kind in zip(values, signature.args, strict=True):
        if not isinstance(kind, _Vector):
            double = context.cast(builder, value, kind, types.float64)
            single = builder.insert_element(PACK.llvm(ir.Undefined), double, ir.IntType(32)(0))
            value = builder.shuffle_vector(single, single, _lanes([0] * WIDTH))
        result.append(value)
    return result


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    return lambda context, builder, signature, args: emit(
        builder, *_widened(context, builder, signature, args)
    )


def _infix(function: Callable[..., Any], result: _Vector, emit: Callable[..., Any]) -> None:
    type_callable(function)(lambda _: lambda a, b: result if PACK in (a, b) else None)
    for pair in [(_Vector, _Vector), (_Vector, types.Number), (types.Number, _Vector)]:
        lower_builtin(function, *pair)(_lowering(emit))


_FUSE = ("contract",)  # Lets a*b + c be one instruction, and changes nothing else.
_infix(operator.add, PACK, lambda builder, a, b: builder.fadd(a, b, flags=_FUSE))
_infix(operator.sub, PACK, lambda builder, a, b: builder.fsub(a, b, flags=_FUSE))
_infix(operator.mul, PACK, lambda builder, a, b: builder.fmul(a, b, flags=_FUSE))
_infix(operator.truediv, PACK, lambda builder, a, b: builder.fdiv(a, b))
_infix(operator.lt, MASK, lambda builder, a, b: builder.fcmp_ordered("<", a, b))
_infix(operator.le, MASK, lambda builder, a, b: builder.fcmp_ordered("<=", a, b))
_infix(operator.gt, MASK, lambda builder, a, b: builder.fcmp_ordered(">", a, b))
_infix(operator.eq, MASK, lambda builder, a, b: builder.fcmp_ordered("==", a, b))


def _unary(result: types.Type, emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, a: (result(a), _lowering(emit)))


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, a: Any) -> Any:
        signature = ir.FunctionType(PACK.llvm, [PACK.llvm])
        function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{WIDTH}f64")
        return builder.call(function, [a])

    return emit


def _total(builder: Any, a: Any) -> Any:
    for shift in (4, 2, 1):
        a = builder.fadd(a, builder.shuffle_vector(a, a, _lanes((i + shift) % WIDTH for i in range(WIDTH))))
    return builder.extract_element(a, ir.IntType(32)(0))


def _any(builder: Any, mask: Any) -> Any:
    return builder.icmp_unsigned("!=", builder.bitcast(mask, ir.IntType(WIDTH)), ir.IntType(WIDTH)(0))


def _on_bits(emit: Callable[..., Any]) -> Any:
    return _unary(
        PACK, lambda builder, a: builder.bitcast(emit(builder, builder.bitcast(a, _BITS)), PACK.llvm)
    )


def _bits(value: int) -> ir.Constant:
    return _BITS([value] * WIDTH)


spread = _unary(PACK, lambda builder, a: a)
absolute = _unary(PACK, _llvm("fabs"))
root = _unary(PACK, _llvm("sqrt"))
total = _unary(types.float64, _total)
any_lane = _unary(types.boolean, _any)
# A double's parts, for exp and log: 2**52 + n holds the integer n in its lowest bits.
low_bits_as_exponent = _on_bits(lambda builder, a: builder.shl(a, _bits(52)))
exponent_as_low_bits = _on_bits(
    lambda builder, a: builder.or_(builder.lshr(a, _bits(52)), _bits(0x433 << 52))
)
mantissa = _on_bits(lambda builder, a: builder.or_(builder.and_(a, _bits(2**52 - 1)), _bits(0x3FF << 52)))


@intrinsic
def select(_: Any, mask: Any, if_true: Any, if_false: Any) -> Any:
    return PACK(mask, if_true, if_false), _lowering(lambda builder, *args: builder.select(*args))


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, args[0])
    indices = [context.cast(builder, args[i], signature.args[i], types.intp) for i in (1, 2)]
    pointer = cgutils.get_item_pointer(context, builder, signature.args[0], array, indices)
    return builder.bitcast(pointer, PACK.llvm.as_pointer())


@intrinsic
def load(_: Any, array: Any, row: Any, column: Any) -> Any:
    """array[row, column : column + WIDTH], unchecked."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=8)

    return PACK(array, row, column), emit


@intrinsic
def store(_: Any, array: Any, row: Any, column: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[3], _address(context, builder, signature, args), align=8)

    return types.none(array, row, column, PACK), emit
