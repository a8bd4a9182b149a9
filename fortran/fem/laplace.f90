! Laplace's operator, element by element: K_ij = v g_i.g_j. No matrix is stored.
module laplace
  use tetrahedron, only: dp, shape_gradients
  implicit none
  private
  public :: laplace_product, laplace_diagonal

contains

  ! q = q + K p
  subroutine laplace_product(nodes, elements, points, tets, p, q)
    integer, intent(in) :: nodes, elements, tets(4, elements)
    real(dp), intent(in) :: points(3, nodes), p(nodes)
    real(dp), intent(inout) :: q(nodes)
    real(dp) :: x(3, 4), u(4), g(3, 4), volume, flux(3)
    integer :: e, i

    do e = 1, elements
      do i = 1, 4
        x(:, i) = points(:, tets(i, e))
        u(i) = p(tets(i, e))
      end do
      call shape_gradients(x, g, volume)
      flux = volume*(g(:, 2)*(u(2) - u(1)) + g(:, 3)*(u(3) - u(1)) + g(:, 4)*(u(4) - u(1)))
      do i = 1, 4
        q(tets(i, e)) = q(tets(i, e)) + dot_product(g(:, i), flux)
      end do
    end do
  end subroutine laplace_product

  ! d = d + the diagonal of K
  subroutine laplace_diagonal(nodes, elements, points, tets, d)
    integer, intent(in) :: nodes, elements, tets(4, elements)
    real(dp), intent(in) :: points(3, nodes)
    real(dp), intent(inout) :: d(nodes)
    real(dp) :: g(3, 4), volume
    integer :: e, i

    do e = 1, elements
      call shape_gradients(points(:, tets(:, e)), g, volume)
      do i = 1, 4
        d(tets(i, e)) = d(tets(i, e)) + volume*sum(g(:, i)**2)
      end do
    end do
  end subroutine laplace_diagonal
end module laplace
