"""Containers and their particles as numba types. A particle is an address and a lane, so nothing is copied."""

from __future__ import annotations

import operator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils, errors, imputils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    intrinsic,
    lower_getattr_generic,
    lower_setattr_generic,
    make_attribute_wrapper,
    models,
    overload,
    overload_attribute,
    register_model,
    unbox,
)
from numba.np.arrayobj import populate_array

from fortlane.errors import did_you_mean
from fortlane.runtime.particles.layout import ParticleLayout


class MemberLayout(NamedTuple):
    """Where a member is in a structure. `step` is the distance between lanes, and `inner` a nested type's members."""

    name: str
    offset: int
    element: Any = None
    step: int = 0
    shape: tuple[int, ...] = ()
    inner: tuple[MemberLayout, ...] = ()


class ParticleRef(types.Type):
    """The numba type of one particle, or of a nested member of it."""

    def __init__(self, title: str, fields: tuple[MemberLayout, ...], lanes: int) -> None:
        self.title, self.fields, self.lanes = title, fields, lanes
        super().__init__(f"particle({title}, {hash((fields, lanes)) & 0xFFFFFFFF:x})")

    @property
    def key(self) -> object:
        return self.title, self.fields, self.lanes

    def field(self, name: str) -> MemberLayout:
        known = {field.name: field for field in self.fields}
        if name not in known:
            hint = did_you_mean(name, known) or f"It has {', '.join(known)}."
            raise errors.TypingError(f"a `{self.title}` particle has no member `{name}` that numba can use. {hint}")
        return known[name]

    def type_of(self, field: MemberLayout) -> Any:
        if field.inner:
            return ParticleRef(f"{self.title}%{field.name}", field.inner, self.lanes)
        return types.Array(field.element, len(field.shape), "A") if field.shape else field.element


class ContainerType(types.Type):
    """The numba type of a container. `signature` is the dtype of one structure."""

    def __init__(self, particle: ParticleRef, signature: np.dtype[Any]) -> None:
        self.particle, self.signature = particle, signature
        super().__init__(f"container of {particle}")

    @property
    def key(self) -> object:
        return self.particle, self.signature


@cache
def container_type(layout: ParticleLayout) -> ContainerType:
    def fields(dtype: np.dtype[Any], path: tuple[str, ...]) -> tuple[MemberLayout, ...]:
        """Return the members that numba can use: all but strings, extended kinds and arrays of nested types."""
        found = []
        for name, (member, offset, *_) in (dtype.fields or {}).items():
            coder = layout.leaves.get((*path, name))
            if coder is None and not member.shape:
                found.append(MemberLayout(name, offset, inner=fields(member, (*path, name))))
            elif coder and coder.dtype.char in "?bhilqfdFD":  # a logical is its lowest byte
                found.append(
                    MemberLayout(name, offset, from_dtype(coder.dtype), member.base.itemsize, member.shape[-2::-1])
                )
        return tuple(field for field in found if field.element or field.inner)

    return ContainerType(ParticleRef(layout.name, fields(layout.signature, ()), layout.lanes), layout.signature)


@register_model(ParticleRef)
class _ParticleModel(models.StructModel):
    def __init__(self, manager: Any, of: ParticleRef) -> None:
        super().__init__(manager, of, [("structure", types.voidptr), ("lane", types.intp)])


@register_model(ContainerType)
class _ContainerModel(models.StructModel):
    def __init__(self, manager: Any, of: ContainerType) -> None:
        super().__init__(manager, of, [("address", types.voidptr), ("structures", types.intp), ("count", types.intp)])


make_attribute_wrapper(ContainerType, "count", "_count")


@unbox(ContainerType)
def _unbox(of: ContainerType, given: Any, c: Any) -> Any:
    """Take a container into compiled code. `held` keeps it current and in place until the function returns."""
    held, made = c.pyapi.call_method(given, "_numba_args"), cgutils.create_struct_proxy(of)(c.context, c.builder)
    with c.builder.if_then(cgutils.is_not_null(c.builder, held)):
        address, made.structures, made.count = (
            c.pyapi.long_as_longlong(c.pyapi.tuple_getitem(held, n)) for n in range(3)
        )
        made.address = c.builder.inttoptr(address, cgutils.voidptr_t)
    return NativeValue(made._getvalue(), cgutils.is_null(c.builder, held), lambda: c.pyapi.decref(held))


@intrinsic
def particle_at(typing: Any, container: Any, structure: Any, lane: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        whole = cgutils.create_struct_proxy(container)(context, builder, args[0])
        offset = builder.mul(args[1], cgutils.intp_t(container.signature.itemsize))
        return _particle(context, builder, container.particle, builder.gep(whole.address, [offset], True), args[2])

    return container.particle(container, types.intp, types.intp), generate


def _particle(context: Any, builder: Any, of: ParticleRef, structure: Any, lane: Any) -> Any:
    return context.make_tuple(builder, types.Tuple([types.voidptr, types.intp]), [structure, lane])


@overload_attribute(ContainerType, "_lanes", strict=False)
def _lanes(p: Any) -> Any:
    lanes = p.particle.lanes
    return lambda p: lanes


@overload(len, strict=False)
def _length(p: Any) -> Any:
    return (lambda p: p._count) if isinstance(p, ContainerType) else None


@overload(operator.getitem, strict=False)
def _item(p: Any, index: Any) -> Any:
    if not isinstance(p, ContainerType) or not isinstance(index, types.Integer):
        return None
    lanes = p.particle.lanes

    def item(p, index):  # type: ignore[no-untyped-def]
        row = np.intp(index) + (p._count if index < 0 else 0)
        if not 0 <= row < p._count:
            raise IndexError("the index is out of bounds for these particles")
        return particle_at(p, row // lanes, row % lanes)

    return item


@infer_getattr
class _Members(AttributeTemplate):
    key = ParticleRef

    def generic_resolve(self, particle: ParticleRef, name: str) -> Any:
        return particle.type_of(particle.field(name))


def _pointer(context: Any, builder: Any, field: MemberLayout, particle: Any) -> Any:
    structure, lane = (builder.extract_value(particle, n) for n in range(2))
    start = builder.gep(structure, [cgutils.intp_t(field.offset)], True)
    element = context.get_data_type(field.element)
    lanes = builder.bitcast(start, ir.ArrayType(element, field.step // context.get_abi_sizeof(element)).as_pointer())
    return builder.gep(lanes, [lane, cgutils.intp_t(0)], True)


@lower_getattr_generic(ParticleRef)
def _load(context: Any, builder: Any, of: ParticleRef, particle: Any, name: str) -> Any:
    field = of.field(name)
    if field.inner:
        structure = builder.gep(builder.extract_value(particle, 0), [cgutils.intp_t(field.offset)], True)
        return _particle(context, builder, of.type_of(field), structure, builder.extract_value(particle, 1))
    pointer = _pointer(context, builder, field, particle)
    if not field.shape:
        return context.unpack_value(builder, field.element, pointer)
    strides = [field.step * of.lanes * int(np.prod(field.shape[:axis])) for axis in range(len(field.shape))]
    array, size = context.make_array(of.type_of(field))(context, builder), context.get_abi_sizeof(pointer.type.pointee)
    shape, steps = ([cgutils.intp_t(n) for n in sizes] for sizes in (field.shape, strides))
    populate_array(array, data=pointer, shape=shape, strides=steps, itemsize=size, meminfo=None)
    return imputils.impl_ret_untracked(context, builder, of.type_of(field), array._getvalue())


def _fill(member: Any, value: Any) -> None:
    member[:] = value


@lower_setattr_generic(ParticleRef)
def _store(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    (of, given), (particle, value) = signature.args, args
    field = of.field(name)
    if field.inner:
        raise errors.TypingError(f"`{name}` has members of its own. Assign one of them.")
    if field.shape:
        member = _load(context, builder, of, particle, name)
        context.compile_internal(builder, _fill, types.none(of.type_of(field), given), [member, value])
    else:
        converted = context.cast(builder, value, given, field.element)
        context.pack_value(builder, field.element, converted, _pointer(context, builder, field, particle))
