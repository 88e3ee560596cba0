"""Write a function in LLVM's IR with Python's operators, and compile it for this processor.

Python's own `for` and `if` run while the code is written, so they unroll and specialise it.
`Code.loop` and `Code.when` become the compiled function's loops and branches.
"""

import contextlib
import ctypes
import inspect
from collections.abc import Callable, Iterator
from typing import Any, NewType

from llvmlite import binding, ir

from .processor import processor_features

INTEGER, WORD, SHORT, BYTE = (ir.IntType(bits) for bits in (64, 32, 16, 8))
FLOAT, POINTER = ir.FloatType(), ir.PointerType()


def _operator(on_integers: str, on_floats: str = "") -> Callable[["Value", Any], "Value"]:
    def apply(left: "Value", right: Any) -> "Value":
        is_float = getattr(left.raw.type, "element", left.raw.type) == FLOAT
        instruction = getattr(left.builder, on_floats if is_float else on_integers)
        return left.new(instruction(left.raw, left.like(right).raw))

    return apply


class Value:
    """A number, a vector or a pointer in the code being written. Pointers count in words of four bytes."""

    def __init__(self, builder: ir.IRBuilder, raw: Any) -> None:
        self.builder, self.raw = builder, raw

    def new(self, raw: Any) -> "Value":
        return Value(self.builder, raw)

    def like(self, other: Any) -> "Value":
        """A Python number as a constant of this type."""
        return other if isinstance(other, Value) else self.new(ir.Constant(self.raw.type, other))

    def __add__(self, other: Any) -> "Value":
        if self.raw.type != POINTER:
            return _operator("add", "fadd")(self, other)
        offset = other.raw if isinstance(other, Value) else INTEGER(other)
        return self.new(self.builder.gep(self.raw, [offset], source_etype=WORD))

    __sub__, __mul__ = _operator("sub", "fsub"), _operator("mul", "fmul")
    __floordiv__ = __truediv__ = _operator("sdiv", "fdiv")
    __and__, __rshift__ = _operator("and_"), _operator("lshr")

    def __gt__(self, other: Any) -> "Value":
        is_float = getattr(self.raw.type, "element", self.raw.type) == FLOAT
        compare = self.builder.fcmp_ordered if is_float else self.builder.icmp_signed
        return self.new(compare(">", self.raw, self.like(other).raw))

    def select(self, then: "Value", otherwise: Any) -> "Value":
        return self.new(self.builder.select(self.raw, then.raw, then.like(otherwise).raw))

    def at_most(self, limit: Any) -> "Value":
        """NaN stays NaN, here and in `at_least`."""
        return (self > limit).select(self.like(limit), self)

    def at_least(self, limit: Any) -> "Value":
        return (self.like(limit) > self).select(self.like(limit), self)

    def multiply_add(self, factor: Any, addend: Any) -> "Value":
        return self.intrinsic(f"fmuladd.v{self.raw.type.count}f32", self.like(factor), self.like(addend))

    def intrinsic(self, name: str, *others: "Value", result: Any = None) -> "Value":
        """Call `llvm.NAME(self, *others)`, whose result has this type unless another is given."""
        module, arguments = self.builder.module, [each.raw for each in (self, *others)]
        signature = ir.FunctionType(result or self.raw.type, [each.type for each in arguments])
        function = module.globals.get(f"llvm.{name}") or ir.Function(module, signature, f"llvm.{name}")
        return self.new(self.builder.call(function, arguments))

    def cast(self, instruction: str, element: Any) -> "Value":
        """Each lane of a vector as another type, by an instruction such as `bitcast` or `trunc`."""
        kind = ir.VectorType(element, self.raw.type.count)
        return self.new(getattr(self.builder, instruction)(self.raw, kind))

    def split(self, element: Any) -> "Value":
        """The bits of a vector of words, as a longer vector of shorter integers."""
        kind = ir.VectorType(element, self.raw.type.count * WORD.width // element.width)
        return self.new(self.builder.bitcast(self.raw, kind))

    def swap(self, distance: int) -> "Value":
        """A vector whose lanes have changed places in pairs. distance: a power of two."""
        order = [lane ^ distance for lane in range(self.raw.type.count)]
        places = ir.Constant(ir.VectorType(WORD, len(order)), order)
        return self.new(self.builder.shuffle_vector(self.raw, self.raw, places))

    def first(self) -> "Value":
        """The first lane of a vector."""
        return self.new(self.builder.extract_element(self.raw, WORD(0)))

    def repeat(self, lanes: int) -> "Value":
        empty = ir.Constant(ir.VectorType(self.raw.type, lanes), ir.Undefined)
        first = self.builder.insert_element(empty, self.raw, WORD(0))
        return self.new(self.builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(WORD, lanes), 0)))

    def load(self, element: Any, lanes: int = 0) -> "Value":
        kind = ir.VectorType(element, lanes) if lanes else element
        return self.new(self.builder.load(self.raw, typ=kind, align=4))

    def prefetch(self) -> None:
        """Start to read this address into the second-level cache. It need not be valid."""
        self.intrinsic("prefetch.p0", *(self.new(WORD(each)) for each in (0, 2, 1)), result=ir.VoidType())

    def store(self, value: "Value") -> None:
        self.builder.store(value.raw, self.raw, align=4)


# The types of a kernel's arguments. Python passes a pointer as an address.
Pointer = NewType("Pointer", Value)
Integer = NewType("Integer", Value)


class Variable:
    """A value that a loop changes. LLVM keeps it in a register."""

    def __init__(self, first: Value) -> None:
        self._builder = first.builder
        with self._builder.goto_entry_block():
            self._slot = self._builder.alloca(first.raw.type)
        self.set(first)

    def get(self) -> Value:
        return Value(self._builder, self._builder.load(self._slot))

    def set(self, value: Value) -> None:
        self._builder.store(value.raw, self._slot)


class Code:
    """The body of one function."""

    def __init__(self, function: ir.Function) -> None:
        entry, body = function.append_basic_block(), function.append_basic_block()
        ir.IRBuilder(entry).branch(body)
        self.builder = ir.IRBuilder(body)

    def integer(self, number: Value | int) -> Value:
        return number if isinstance(number, Value) else Value(self.builder, INTEGER(number))

    @contextlib.contextmanager
    def loop(self, start: Value | int, stop: Value, step: int = 1) -> Iterator[Value]:
        """`for counter in range(start, stop, step)`"""
        counter = Variable(self.integer(start))
        body, end = self.builder.append_basic_block(), self.builder.append_basic_block()
        self.builder.cbranch((stop > counter.get()).raw, body, end)
        self.builder.position_at_end(body)
        yield counter.get()
        counter.set(counter.get() + step)
        self.builder.cbranch((stop > counter.get()).raw, body, end)
        self.builder.position_at_end(end)

    def when(self, condition: Value) -> contextlib.AbstractContextManager[Any]:
        return self.builder.if_then(condition.raw)

    def call(self, kernel: "Kernel", *arguments: Value) -> None:
        address = self.builder.inttoptr(INTEGER(kernel.address), kernel.signature.as_pointer())
        self.builder.call(address, [each.raw for each in arguments])


class Kernel:
    """The function that `write(code, setting, *arguments)` writes. Call it with the arguments alone.

    Each argument of `write` is annotated as a `Pointer` or an `Integer`.
    """

    def __init__(self, write: Callable[..., None], setting: Any) -> None:
        arguments = list(inspect.signature(write).parameters.values())[2:]
        kinds = [POINTER if each.annotation is Pointer else INTEGER for each in arguments]
        self.signature = ir.FunctionType(ir.VoidType(), kinds)
        function = ir.Function(ir.Module(), self.signature, "kernel")
        code = Code(function)
        write(code, setting, *(Value(code.builder, each) for each in function.args))
        code.builder.ret_void()
        self._engine = _compile(str(function.module))  # owns the machine code
        self.address = self._engine.get_function_address("kernel")
        c_kinds = [ctypes.c_void_p if kind is POINTER else ctypes.c_int64 for kind in kinds]
        self._function = ctypes.CFUNCTYPE(None, *c_kinds)(self.address)

    def __call__(self, *arguments: int) -> None:
        self._function(*arguments)


_KERNELS: dict[Any, Kernel] = {}


def compiled(write: Callable[..., None], setting: Any) -> Kernel:
    """Kernels call each other by address, so the one that is returned must live as long as the process."""
    key = write, setting
    return _KERNELS.get(key) or _KERNELS.setdefault(key, Kernel(write, setting))


def _compile(source: str) -> Any:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    features = ",".join(f"+{name}" for name in sorted(processor_features()))
    # No processor is named, since a virtual machine may hide instructions that the name would imply.
    target = binding.Target.from_triple(binding.get_process_triple())
    machine = target.create_target_machine(features=features, jit=True)
    module = binding.parse_assembly(source, binding.create_context())
    module.triple = machine.triple
    module.verify()
    passes = binding.create_new_module_pass_manager()
    passes.add_sroa_pass()  # moves each `Variable` into registers
    passes.run(module, binding.create_pass_builder(machine, binding.create_pipeline_tuning_options()))
    engine = binding.create_mcjit_compiler(module, machine)
    engine.finalize_object()
    return engine
