! State, and draws of random numbers, that the names in a routine do not show at once.
module hidden
  implicit none
  integer :: fl_rate = 0, behind = 0, labelled = 0
  real(8), target :: levels(2) = 0
  integer, target :: usual = 0

  type :: setting
    integer, pointer :: value => usual
  end type

  type :: piece
  end type

  type, extends(piece) :: tile
    integer, allocatable :: sides(:)
  end type

  class(piece), allocatable :: pieces(:)

  interface peek
    module procedure peek_behind
  end interface

contains

  integer function peek_behind()
    peek_behind = behind
  end function

  integer function get_labelled() bind(c, name="the_label")
    get_labelled = labelled
  end function

  integer function oddly_kept(i)
    integer, intent(in) :: i
    integer, save :: fl_old = 0
    integer :: large(100000)

    if (i > 0) then
      fl_old = i
      large(i) = 10*i
      allocate (tile :: pieces(2))
    end if
    oddly_kept = fl_old + large(1) + fl_rate
    if (.not. allocated(pieces)) return
    select type (pieces)
    type is (tile)
      if (i > 0) pieces(2)%sides = [100]
      oddly_kept = oddly_kept + sum(pieces(2)%sides)
    end select
  end function

  function all_levels() result(view)
    real(8), pointer :: view(:)

    view => levels
  end function

  real(8) function above_levels(x)
    real(8), intent(in) :: x(2)

    above_levels = sum(x - levels)
  end function

  integer function by_default()
    type(setting) :: fresh

    by_default = fresh%value
  end function

  character(len=behind) function dashes()
    dashes = repeat("-", 20)
  end function

  real function uniform()
    call random_number(uniform)
  end function

  subroutine sow()
    integer :: seed(64), i

    do i = 1, 64
      seed(i) = i
    end do
    call random_seed(put=seed)
  end subroutine

  real function sown()
    call sow()
    sown = uniform()
  end function

  real function sown_late()
    sown_late = uniform()
    call sow()
  end function

  real function sown_in_loop(n)
    integer, intent(in) :: n
    integer :: i

    do i = 1, n
      call sow()
    end do
    sown_in_loop = uniform()
  end function

  real function sown_otherwise()
    call srand(1)
    sown_otherwise = uniform()
  end function
end module

integer function renamed_second()
  use hidden, only: rate => fl_rate, look => peek

  renamed_second = look()
end function

integer function by_label()
  interface
    pure integer function any_name() bind(c, name="the_label")
    end function
  end interface
  by_label = any_name()
end function
