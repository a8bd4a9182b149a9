! Linear elasticity, element by element: K_(ia)(jb) = v (lambda g_ia g_jb + mu g_ib g_ja + mu delta_ab g_i.g_j).
module elasticity
  use tetrahedron, only: dp, shape_gradients
  implicit none
  private
  public :: elastic_product, elastic_diagonal

contains

  ! q = q + K p, by way of the element's stress.
  subroutine elastic_product(nodes, elements, points, tets, lambda, mu, p, q)
    integer, intent(in) :: nodes, elements, tets(4, elements)
    real(dp), intent(in) :: points(3, nodes), lambda, mu, p(3, nodes)
    real(dp), intent(inout) :: q(3, nodes)
    real(dp) :: x(3, 4), u(3, 4), g(3, 4), volume, h(3, 3), stress(3, 3), pressure
    integer :: e, i, a

    do e = 1, elements
      do i = 1, 4
        x(:, i) = points(:, tets(i, e))
        u(:, i) = p(:, tets(i, e))
      end do
      call shape_gradients(x, g, volume)
      do a = 1, 3
        h(:, a) = g(a, 2)*(u(:, 2) - u(:, 1)) + g(a, 3)*(u(:, 3) - u(:, 1)) + g(a, 4)*(u(:, 4) - u(:, 1))
      end do
      stress = volume*mu*(h + transpose(h))  ! times the volume
      pressure = -volume*lambda*(h(1, 1) + h(2, 2) + h(3, 3))
      do a = 1, 3
        stress(a, a) = stress(a, a) - pressure
      end do
      do i = 1, 4
        q(:, tets(i, e)) = q(:, tets(i, e)) + (stress(:, 1)*g(1, i) + stress(:, 2)*g(2, i) + stress(:, 3)*g(3, i))
      end do
    end do
  end subroutine elastic_product

  ! d = d + the diagonal of K
  subroutine elastic_diagonal(nodes, elements, points, tets, lambda, mu, d)
    integer, intent(in) :: nodes, elements, tets(4, elements)
    real(dp), intent(in) :: points(3, nodes), lambda, mu
    real(dp), intent(inout) :: d(3, nodes)
    real(dp) :: g(3, 4), volume
    integer :: e, i

    do e = 1, elements
      call shape_gradients(points(:, tets(:, e)), g, volume)
      do i = 1, 4
        d(:, tets(i, e)) = d(:, tets(i, e)) + volume*((lambda + mu)*g(:, i)**2 + mu*sum(g(:, i)**2))
      end do
    end do
  end subroutine elastic_diagonal
end module elasticity
