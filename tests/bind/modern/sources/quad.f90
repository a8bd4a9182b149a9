module quad
  use, intrinsic :: iso_fortran_env, only: qp => real128
  implicit none
  real(qp), parameter :: tenth = 0.1_qp
  real(qp) :: level_q = 1, table(2, 2) = 0
  real(qp), allocatable :: heap(:)
  complex(qp) :: phase = 0
  type :: grain_type
    real(qp) :: mass = 0, x(2) = 0
  end type
  interface widest
    module procedure widest_double, widest_quad
  end interface
contains
  real(qp) function third()
    third = 1/3.0_qp
  end function
  real(8) function residual(x)
    real(qp), intent(in) :: x
    residual = real(x - 1/3.0_qp, 8)
  end function
  function thirds(n)
    integer, intent(in) :: n
    real(qp) :: thirds(n)
    thirds = 1/3.0_qp
  end function
  subroutine divide(x, by)
    real(qp), intent(inout) :: x(:, :)
    real(qp), intent(in) :: by
    x = x/by
  end subroutine
  subroutine divide_all(n, x)
    integer, intent(in) :: n
    real(qp), intent(inout) :: x(n)
    integer :: i
    do i = 1, n
      x(i) = x(i)/3
    end do
  end subroutine
  subroutine regrow(x)
    real(qp), allocatable, intent(inout) :: x(:)
    x = x/3
  end subroutine
  function bits_of(x)
    real(qp), intent(in) :: x(:)
    integer(8) :: bits_of(2*size(x))
    bits_of = transfer(x, bits_of)
  end function
  complex(qp) function turned(z)
    complex(qp), intent(in) :: z
    turned = cmplx(-z%im, z%re/3, qp)
  end function
  subroutine turn_all(z)
    complex(qp), intent(inout) :: z(:)
    z = cmplx(-aimag(z), real(z)/3, qp)
  end subroutine
  real(qp) function apply_quad(f)
    interface
      real(qp) function f(x, y)
        import :: qp
        real(qp), intent(in) :: x
        real(qp), intent(out) :: y(2)
      end function
    end interface
    real(qp) :: y(2)
    apply_quad = f(1/3.0_qp, y)
    apply_quad = apply_quad + y(2)
  end function
  real(8) function narrow(x)
    real(8), intent(in) :: x
    narrow = x
  end function
  integer function widest_double(x)
    real(8), intent(in) :: x
    widest_double = kind(x)
  end function
  integer function widest_quad(x)
    real(qp), intent(in) :: x
    widest_quad = kind(x)
  end function
end module
