"""The statements with which a kernel's module finds the components that its loop uses."""

from __future__ import annotations

from fortlane.compiler.fortran_text.descriptors import existence, share
from fortlane.compiler.fortran_text.routines import KernelRoutine
from fortlane.compiler.ir import Attr, Part, Ref, Variable, ref
from fortlane.compiler.ir.addresses import DYNAMIC_TYPE, address_of_type
from fortlane.compiler.ir.shapes import all_bounds

_OBJECT = "fl_object"


class Members:
    """Fills in the views of components, in a routine that has taken the variables which hold them."""

    def __init__(self, routine: KernelRoutine) -> None:
        self._routine = routine
        self._pointers: dict[Ref, Variable] = {}  # to each polymorphic object, as one of its possible types
        self._has_object = False

    def find(self, variable: Variable, whole: Ref) -> None:
        routine = self._routine
        if whole.path[-1] is DYNAMIC_TYPE:
            view = self._view_of(Ref(whole.parts[:-1]))
            routine.add(f"call fl_hold({routine.view(variable)}, fl_type_in({view}))")
            return
        whole = self._spelt(whole)
        routine.add(*share(routine.view(variable), whole.path[-1], routine.text(whole), self._conditions(whole)))

    def _view_of(self, owner: Ref) -> str:
        """Return a view that holds the address and the type of a polymorphic object, until the next is asked for."""
        routine = self._routine
        if len(owner.parts) == 1:
            return routine.view(owner.root)
        if not self._has_object:
            routine.declarations.append(f"type(fl_view) :: {_OBJECT}")
            self._has_object = True
        owner = self._spelt(owner)
        lines = share(_OBJECT, owner.path[-1], routine.text(owner), self._conditions(owner))
        routine.add(f"{_OBJECT} = fl_blank", *lines)
        return _OBJECT

    def _spelt(self, whole: Ref) -> Ref:
        """Return a designator that reaches the components of an extension through a pointer of that type."""
        cut = max((count for count, variable in enumerate(whole.path, 1) if variable.has(Attr.EXACT_TYPE)), default=0)
        return Ref((*ref(self._pointer(Ref(whole.parts[:cut]))).parts, *whole.parts[cut:])) if cut else whole

    def _pointer(self, typed: Ref) -> Variable:
        """Return a pointer to an object, which is null unless the object has this type."""
        if typed not in self._pointers:
            routine, derived, view = self._routine, typed.type.derived, self._view_of(Ref(typed.parts[:-1]))
            assert derived
            pointer = self._pointers[typed] = Variable(f"as_{derived.name}", typed.type)
            name, wanted = routine.names(pointer), routine.names(address_of_type(derived))
            routine.declarations.append(f"{routine.module.type_of(typed.type)}, pointer :: {name}")
            pointing = f"if (fl_type_in({view}) == {wanted}) call c_f_pointer({view}%address, {name})"
            routine.add(f"nullify ({name})", pointing)
        return self._pointers[typed]

    def _conditions(self, whole: Ref) -> list[str]:
        """Return the tests that must hold, in turn, for a component to exist."""
        routine, root = self._routine, whole.root
        is_pointer = root in self._pointers.values()
        conditions = [f"associated({routine.names(root)})" if is_pointer else f"{routine.view(root)}%exists"]
        for count, part in enumerate(whole.parts, 1):
            array = Ref((*whole.parts[: count - 1], Part(part.variable)))
            conditions += existence(part.variable, routine.text(array)) if count > 1 else []
            spans = all_bounds(array)[-len(part.subscripts) :]
            for subscript, (lower, upper) in zip(part.indices, spans, strict=False):
                at = routine.text(subscript)
                conditions.append(f"{at} >= {routine.text(lower)} .and. {at} <= {routine.text(upper)}")
        return conditions
