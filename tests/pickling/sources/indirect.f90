! State that a routine reaches through a declaration, a `block` or the run time.
module indirect
  implicit none
  integer :: width = 1
  integer, allocatable, target :: cells(:)

  interface
    module function ones() result(row)
      integer :: row(width)
    end function

    integer function getuid() bind(c)
    end function
  end interface

  abstract interface
    integer function interoperable(i) bind(c)
      integer, value :: i
    end function
  end interface

  procedure(interoperable), pointer :: picked => null()

contains

  integer function doubled(i) bind(c)
    integer, value :: i

    doubled = 2*i
  end function

  integer function by_bound_pointer(i)
    integer, intent(in) :: i

    by_bound_pointer = 0
    if (associated(picked)) by_bound_pointer = picked(i)
    picked => doubled
  end function

  pure integer function current()
    current = width
  end function

  character(len=current()) function rule()
    rule = repeat("-", 20)
  end function

  integer function by_interface()
    by_interface = sum(ones())
  end function

  integer function remembered(i)
    integer, intent(in) :: i
    integer :: total = 0, parameters = 0

    total = total + i + parameters
    remembered = total
  end function

  integer function in_large_block(i)
    integer, intent(in) :: i

    block
      integer :: wide(100000)

      if (i > 0) wide(i) = i
      in_large_block = wide(4)
    end block
  end function

  ! The compiler's table for this is a constant that holds addresses.
  integer function chosen_by(word)
    character(*), intent(in) :: word

    select case (word)
    case ("one")
      chosen_by = 1
    case ("two")
      chosen_by = 2
    case default
      chosen_by = 0
    end select
  end function

  subroutine written(text)
    character(20), intent(out) :: text

    write (text, *) getuid()
  end subroutine

  integer function handed_on()
    handed_on = called(getuid)
  end function

  integer function called(f)
    procedure(getuid) :: f

    called = f()
  end function

  subroutine fetch_seed(seed)
    integer, intent(out) :: seed(64)

    call random_seed(get=seed)
  end subroutine

  real function resown()
    integer :: seed(64)

    call fetch_seed(seed)
    call random_seed(put=seed)
    call random_number(resown)
  end function

  subroutine drawn_in_loop(a)
    real, intent(out) :: a(4)
    integer :: i

    do i = 1, 4
      call random_number(a(i))
    end do
  end subroutine

  subroutine drawn_before_loop(a)
    real, intent(out) :: a(0:4)
    integer :: i

    call random_number(a(0))
    do i = 1, 4
      call random_number(a(i))
    end do
  end subroutine

  integer function from_standard_input()
    read *, from_standard_input
  end function
end module

submodule(indirect) indirect_rows
  implicit none
contains
  module procedure ones
    row = 1
  end procedure
end submodule

module shadowing
  implicit none

  type :: window
    integer, pointer :: seen(:) => null()
  end type

contains

  integer function current()
    current = 0
  end function

  integer function by_block()
    block
      use indirect, only: current

      by_block = current()
    end block
  end function

  subroutine look_at_cells(w)
    use indirect, only: cells
    type(window), intent(inout) :: w

    cells = [1, 2, 3]
    w%seen => cells(2:)
  end subroutine
end module
