module markers
  implicit none
  type :: hit
    integer(2) :: zone
    real(4) :: at(2)
  end type
  type :: marker
    integer(8) :: id
    real(8) :: ph(3)
    logical :: live
    integer(1) :: grid(2, 0:2)
    type(hit) :: hits(2)
    character(len=3) :: name
    complex(8) :: phase
    real(16) :: fine
  end type
contains
  subroutine copy_ids(from, to)
    type(marker), intent(in) :: from(:)
    type(marker), intent(inout) :: to(:)
    to%id = from%id
  end subroutine

  subroutine visit(p, f)
    type(marker), intent(inout) :: p(:)
    external :: f
    call f()
    p%id = p%id + 1
  end subroutine
end module

subroutine drift(x, w, id, dt, rho)
  real(8) :: x(3), w, dt, rho(0:3)
  if (id < 0) error stop "negative id"
  x = x + w*dt
  rho(mod(id, 4)) = rho(mod(id, 4)) + 1
end subroutine

subroutine jiggle(w)
  real(8) :: w
  call random_number(w)
end subroutine

subroutine kick(p, first, last, by)
  use ion_vector
  type(ion_vec) :: p
  integer :: first, last, i
  real(8) :: by
  do i = first, last
    p%w(i) = p%w(i) + by
  end do
end subroutine
