"""What the IR records about variables, procedures and types, beyond their names and shapes."""

from enum import Enum, StrEnum, auto


class Origin(Enum):
    """Who provides a variable."""

    USER = auto()  # the user's source declares it
    SCRATCH = auto()  # a pass made it, and it lives within one iteration
    OUTER = auto()  # scratch of the enclosing iteration, which the iterations of an inner loop share
    GIVEN = auto()  # the run time or the back end sets it
    JOB = auto()  # a field of the structure that describes one task of the run time
    CONTAINER = auto()  # the particles of a container op
    SYMBOL = auto()  # it stands for an unknown value in an analysis, and never appears in code


class Attr(StrEnum):
    """An attribute of a variable. The value of each of Fortran's own is its keyword."""

    ALLOCATABLE = auto()
    ASYNCHRONOUS = auto()
    AUTOMATIC = auto()
    BIND = auto()
    CONTIGUOUS = auto()
    EXTERNAL = auto()
    INTRINSIC = auto()
    NOPASS = auto()
    OPTIONAL = auto()
    PARAMETER = auto()
    POINTER = auto()
    PRIVATE = auto()
    PROTECTED = auto()
    PUBLIC = auto()
    SAVE = auto()
    TARGET = auto()
    VALUE = auto()
    VOLATILE = auto()

    # What the front end learns from other statements.
    ASSOCIATE_NAME = auto()
    ASSUMED_RANK = auto()  # declared with `(..)`. Its one dimension is a placeholder.
    BINDING = auto()  # stands for a type-bound procedure that some extension overrides
    CONCURRENT_INDEX = auto()  # the index of a `do concurrent`
    EQUIVALENCED = auto()
    INITIALISED = auto()  # it has an initial value, even if `Variable.initial` cannot hold it
    IN_DATA = auto()
    IN_NAMELIST = auto()
    PARENT = auto()  # the component that stands for the inherited part of a structure
    PROCEDURE_NAME = auto()  # stands for the procedure that is its interface
    SIZED_BY_RANK = auto()  # its bounds ask for the size or rank of an array of assumed rank
    UNREADABLE = auto()  # a component whose declaration is not modelled

    # What passes say of the variables that they make.
    ALLOCATED_HERE = auto()  # an `allocate` within the iteration gives it its memory
    CACHED = auto()  # stands for a callee's saved variable that only remembers earlier work
    CODE_ADDRESS = auto()  # the target of a procedure pointer, or a procedure, as an integer
    DECLARED = auto()  # stands for a local variable that the user has declared
    DRAW_COUNTER = auto()  # counts the random numbers that the iteration has drawn
    EXACT_TYPE = auto()  # the component that stands for a polymorphic object, where its type is known
    FLAT = auto()  # a view of a whole array, with one subscript that counts from zero
    FROM_SHIM = auto()  # a dummy whose shape and length the shim has already made right
    GUESSED_BOUNDS = auto()  # an allocatable whose constant bounds are checked when the loop starts
    LISTED = auto()  # the nodes of a linked list, or the copies of one of their members
    IS_FOUND = auto()  # whether the original has recorded where a callee's saved local is
    SAW_NUMBER = auto()  # whether a `minval` or `maxval` has met an element that is not a NaN
    TYPE_ADDRESS = auto()  # the dynamic type of an object, or a type, as an integer


class ProcedureAttr(StrEnum):
    """An attribute of a procedure. The value of each of Fortran's own is its keyword."""

    FUNCTION = auto()
    SUBROUTINE = auto()
    PROGRAM = auto()
    BIND = auto()
    ELEMENTAL = auto()
    IMPURE = auto()
    MODULE = auto()
    NON_RECURSIVE = auto()
    PRIVATE = auto()
    PURE = auto()
    RECURSIVE = auto()
    INTERFACE = auto()  # only an interface body describes it
    INDIRECT = auto()  # it stands for any target of a pointer that has its interface
    INTERNAL = auto()
    SOURCELESS = auto()  # nothing describes it, so its dummies are unknown
    STATEMENT_FUNCTION = auto()
    SUBMODULE_ONLY = auto()  # no interface in its module names it, so only submodules can call it


class TypeAttr(StrEnum):
    """An attribute of a derived type."""

    ABSTRACT = auto()
    BIND = auto()
    PRIVATE = auto()
    SEQUENCE = auto()
    HAS_BINDINGS = auto()
    HAS_FINAL = auto()
