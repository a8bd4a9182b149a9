! Fifth-order WENO advection in two dimensions, upwinded cell by cell.
module weno_module
  use draws
  implicit none
  integer :: nx
  real(8) :: dtdx = 0.2d0
  real(8), allocatable, dimension(:,:) :: q, u, v, qnew
contains

  real(8) function weno5(v1, v2, v3, v4, v5)
    real(8), intent(in) :: v1, v2, v3, v4, v5
    real(8), parameter :: eps = 1d-6
    real(8) :: a1, a2, a3
    a1 = 0.1d0/(eps + 13d0/12d0*(v1 - 2d0*v2 + v3)**2 + 0.25d0*(v1 - 4d0*v2 + 3d0*v3)**2)**2
    a2 = 0.6d0/(eps + 13d0/12d0*(v2 - 2d0*v3 + v4)**2 + 0.25d0*(v2 - v4)**2)**2
    a3 = 0.3d0/(eps + 13d0/12d0*(v3 - 2d0*v4 + v5)**2 + 0.25d0*(3d0*v3 - 4d0*v4 + v5)**2)**2
    weno5 = (a1*(2d0*v1 - 7d0*v2 + 11d0*v3) + a2*(-v2 + 5d0*v3 + 2d0*v4) &
            + a3*(2d0*v3 + 5d0*v4 - v5))/(6d0*(a1 + a2 + a3))
  end function weno5

  real(8) function slope(s, speed)
    real(8), intent(in) :: s(-3:3), speed
    if (speed > 0d0) then
      slope = weno5(s(-2) - s(-3), s(-1) - s(-2), s(0) - s(-1), s(1) - s(0), s(2) - s(1))
    else
      slope = weno5(s(3) - s(2), s(2) - s(1), s(1) - s(0), s(0) - s(-1), s(-1) - s(-2))
    end if
  end function slope

  subroutine weno()
    integer :: i, j
    !$omp parallel do
    do j = 1, nx
      do i = 1, nx
        qnew(i, j) = q(i, j) - dtdx*(u(i, j)*slope(q(i - 3:i + 3, j), u(i, j)) &
                     + v(i, j)*slope(q(i, j - 3:j + 3), v(i, j)))
      end do
    end do
  end subroutine weno

  subroutine setup(count)
    integer, intent(in) :: count
    integer :: i, j
    call restart()
    nx = nint(sqrt(dble(count)))
    if (allocated(q)) deallocate (q, u, v, qnew)
    allocate (q(-2:nx + 3, -2:nx + 3), u(nx, nx), v(nx, nx), qnew(nx, nx))
    call fill(q, size(q), 0d0, 1d0)
    qnew = 0
    do j = 1, nx
      do i = 1, nx
        u(i, j) = sin(twopi*i/nx)*cos(twopi*j/nx)
        v(i, j) = -cos(twopi*i/nx)*sin(twopi*j/nx)
      end do
    end do
  end subroutine setup
end module weno_module
