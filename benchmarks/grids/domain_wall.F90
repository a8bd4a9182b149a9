! The domain-wall operator as one writes it for the scalar layout, in complex arithmetic. WP is the kind.
module scalar_layout
  implicit none
  private
  public :: domain_wall
  integer, parameter :: wp = WP

contains

  subroutine domain_wall(ls, sites, diagonal, wall, neighbours, links, f, out)
    integer, intent(in) :: ls, sites, neighbours(8, sites)
    real(wp), intent(in) :: diagonal, wall
    complex(wp), intent(in) :: links(3, 3, 8, sites), f(3, 4, ls, sites)
    complex(wp), intent(out) :: out(3, 4, ls, sites)
    complex(wp) :: r(3, 4), a(3), b(3)
    integer :: site, s, n

    do site = 1, sites
      do s = 1, ls
        r(:, 1:2) = scaled(diagonal, f(:, 1:2, s, site)) &
                    + scaled(merge(wall, -1.0_wp, s == 1), f(:, 1:2, merge(ls, s - 1, s == 1), site))
        r(:, 3:4) = scaled(diagonal, f(:, 3:4, s, site)) &
                    + scaled(merge(wall, -1.0_wp, s == ls), f(:, 3:4, merge(1, s + 1, s == ls), site))
        n = neighbours(1, site)
        a = times(links(:, :, 1, site), f(:, 1, s, n) + i(f(:, 4, s, n)))
        b = times(links(:, :, 1, site), f(:, 2, s, n) + i(f(:, 3, s, n)))
        r(:, 1) = r(:, 1) + a; r(:, 2) = r(:, 2) + b; r(:, 3) = r(:, 3) - i(b); r(:, 4) = r(:, 4) - i(a)
        n = neighbours(2, site)
        a = times(links(:, :, 2, site), f(:, 1, s, n) - i(f(:, 4, s, n)))
        b = times(links(:, :, 2, site), f(:, 2, s, n) - i(f(:, 3, s, n)))
        r(:, 1) = r(:, 1) + a; r(:, 2) = r(:, 2) + b; r(:, 3) = r(:, 3) + i(b); r(:, 4) = r(:, 4) + i(a)
        n = neighbours(3, site)
        a = times(links(:, :, 3, site), f(:, 1, s, n) + f(:, 4, s, n))
        b = times(links(:, :, 3, site), f(:, 2, s, n) - f(:, 3, s, n))
        r(:, 1) = r(:, 1) + a; r(:, 2) = r(:, 2) + b; r(:, 3) = r(:, 3) - b; r(:, 4) = r(:, 4) + a
        n = neighbours(4, site)
        a = times(links(:, :, 4, site), f(:, 1, s, n) - f(:, 4, s, n))
        b = times(links(:, :, 4, site), f(:, 2, s, n) + f(:, 3, s, n))
        r(:, 1) = r(:, 1) + a; r(:, 2) = r(:, 2) + b; r(:, 3) = r(:, 3) + b; r(:, 4) = r(:, 4) - a
        n = neighbours(5, site)
        a = times(links(:, :, 5, site), f(:, 1, s, n) + i(f(:, 3, s, n)))
        b = times(links(:, :, 5, site), f(:, 2, s, n) - i(f(:, 4, s, n)))
        r(:, 1) = r(:, 1) + a; r(:, 2) = r(:, 2) + b; r(:, 3) = r(:, 3) - i(a); r(:, 4) = r(:, 4) + i(b)
        n = neighbours(6, site)
        a = times(links(:, :, 6, site), f(:, 1, s, n) - i(f(:, 3, s, n)))
        b = times(links(:, :, 6, site), f(:, 2, s, n) + i(f(:, 4, s, n)))
        r(:, 1) = r(:, 1) + a; r(:, 2) = r(:, 2) + b; r(:, 3) = r(:, 3) + i(a); r(:, 4) = r(:, 4) - i(b)
        n = neighbours(7, site)
        a = times(links(:, :, 7, site), f(:, 1, s, n) - f(:, 3, s, n))
        b = times(links(:, :, 7, site), f(:, 2, s, n) - f(:, 4, s, n))
        r(:, 1) = r(:, 1) + a; r(:, 2) = r(:, 2) + b; r(:, 3) = r(:, 3) - a; r(:, 4) = r(:, 4) - b
        n = neighbours(8, site)
        a = times(links(:, :, 8, site), f(:, 1, s, n) + f(:, 3, s, n))
        b = times(links(:, :, 8, site), f(:, 2, s, n) + f(:, 4, s, n))
        r(:, 1) = r(:, 1) + a; r(:, 2) = r(:, 2) + b; r(:, 3) = r(:, 3) + a; r(:, 4) = r(:, 4) + b
        out(:, :, s, site) = r
      end do
    end do
  end subroutine domain_wall

  elemental complex(wp) function i(z)
    complex(wp), intent(in) :: z

    i = cmplx(-aimag(z), real(z), wp)
  end function i

  elemental complex(wp) function scaled(x, z)
    real(wp), intent(in) :: x
    complex(wp), intent(in) :: z

    scaled = cmplx(x*real(z), x*aimag(z), wp)
  end function scaled

  pure function times(u, v) result(w)
    complex(wp), intent(in) :: u(3, 3), v(3)
    complex(wp) :: w(3)

    w = u(:, 1)*v(1) + u(:, 2)*v(2) + u(:, 3)*v(3)
  end function times
end module scalar_layout
