! The operator. A field is f(lane, re/im, colour, spin, s, site), and each lane is one sub-lattice.

! out = start - H f/2 on the sites first to last, or with `dagger` the same for the adjoint. The start is zero,
! or out itself, or the terms that stay on a site, applied to g. The Wilson operator is the case ls = 1, wall = 0.
! The last indices of the tables are (forward/backward, mu, site). Links include the -1/2, and a backward one is
! stored as its adjoint. A neighbour of 0 is left for another call. A flip has the bit in which the lanes differ.
subroutine hop(ls, sites, sources, terms, first, last, dagger, start, diagonal, wall, &
               neighbours, flips, links, f, g, out)
  integer, intent(in) :: ls, sites, sources, terms, first, last, start
  logical, intent(in) :: dagger
  real(wp), intent(in) :: diagonal, wall
  integer, intent(in) :: neighbours(2, 4, first:last), flips(2, 4, sites)
  real(wp), intent(in) :: links(0:lanes - 1, 2, 3, 3, 2, 4, sites)
  real(wp), intent(in) :: f(0:lanes - 1, 2, 3, 4, ls, sources), g(0:lanes - 1, 2, 3, 4, ls, terms)
  real(wp), intent(inout) :: out(0:lanes - 1, 2, 3, 4, ls, sites)
  real(wp) :: total(2, 3, 4)
  integer :: site, s, lane, minus, plus, up

  ! The adjoint flips the sign of each gamma matrix, so the two sides change projectors.
  minus = merge(2, 1, dagger)
  plus = 3 - minus
  up = merge(-1, 1, dagger)
  do site = first, last
    do s = 1, ls
      do lane = 0, lanes - 1
        select case (start)
        case (from_out)
          total = out(lane, :, :, :, s, site)
        case (from_site_terms)
          call set_site_terms(site, s, lane, 1, s - up, total)
          call set_site_terms(site, s, lane, 3, s + up, total)
        case default
          total = 0
        end select
        call add_leg(site, s, lane, 1, minus, 2, total)
        call add_leg(site, s, lane, 1, plus, 0, total)
        call add_leg(site, s, lane, 2, minus, 2, total)
        call add_leg(site, s, lane, 2, plus, 0, total)
        call add_leg(site, s, lane, 3, minus, 2, total)
        call add_leg(site, s, lane, 3, plus, 0, total)
        call add_leg(site, s, lane, 4, minus, 2, total)
        call add_leg(site, s, lane, 4, plus, 0, total)
        out(lane, :, :, :, s, site) = total
      end do
    end do
  end do

contains

  ! For the chirality of this spin and the next. Beyond each end, g is -wall times that at the other end.
  subroutine set_site_terms(site, s, lane, spin, next, total)
    integer, intent(in) :: site, s, lane, spin, next
    real(wp), intent(inout) :: total(2, 3, 4)
    real(wp) :: coupling
    integer :: t

    coupling = merge(wall, -1.0_wp, next < 1 .or. next > ls)
    t = merge(ls, merge(1, next, next > ls), next < 1)
    total(:, :, spin:spin + 1) = diagonal*g(lane, :, :, spin:spin + 1, s, site) &
                                 + coupling*g(lane, :, :, spin:spin + 1, t, site)
  end subroutine set_site_terms

  ! Adds (1 + i^turn gamma_mu) U f of the neighbour on this side. Lanes mix only on a face.
  subroutine add_leg(site, s, lane, mu, side, turn, total)
    integer, intent(in) :: site, s, lane, mu, side, turn
    real(wp), intent(inout) :: total(2, 3, 4)
    integer :: there, flip

    there = neighbours(side, mu, site)
    if (there == 0) return
    flip = flips(side, mu, site)
    if (flip == 0) then
      call add_moved(mu, turn, links(lane, :, :, :, side, mu, site), f(lane, :, :, :, s, there), total)
    else
      call add_moved(mu, turn, links(lane, :, :, :, side, mu, site), f(ieor(lane, flip), :, :, :, s, there), total)
    end if
  end subroutine add_leg
end subroutine hop

! total += (1 + i^turn gamma_mu) u full. That has rank 2: each upper spin is projected and multiplied by the link,
! and a lower one is a multiple of the result.
pure subroutine add_moved(mu, turn, u, full, total)
  integer, intent(in) :: mu, turn
  real(wp), intent(in) :: u(:, :, :), full(:, :, :)
  real(wp), intent(inout) :: total(2, 3, 4)
  real(wp) :: half(2, 3), moved(2, 3)
  integer :: upper, lower, turns

  do upper = 1, 2
    lower = gamma_column(2*(mu - 1) + upper)
    turns = gamma_turns(2*(mu - 1) + upper) + turn
    half = full(:, :, upper)
    call add_turned(turns, full(:, :, lower), half)
    call multiply(u, half, moved)
    total(:, :, upper) = total(:, :, upper) + moved
    call add_turned(8 - turns, moved, total(:, :, lower))
  end do
end subroutine add_moved

! w += i^turns v, for colour vectors.
pure subroutine add_turned(turns, v, w)
  integer, intent(in) :: turns
  real(wp), intent(in) :: v(:, :)
  real(wp), intent(inout) :: w(2, 3)

  select case (mod(turns, 4))
  case (0)
    w = w + v
  case (1)
    w(re, :) = w(re, :) - v(im, :)
    w(im, :) = w(im, :) + v(re, :)
  case (2)
    w = w - v
  case default
    w(re, :) = w(re, :) + v(im, :)
    w(im, :) = w(im, :) - v(re, :)
  end select
end subroutine add_turned

! w = u v
pure subroutine multiply(u, v, w)
  real(wp), intent(in) :: u(:, :, :), v(2, 3)
  real(wp), intent(out) :: w(2, 3)
  integer :: a, b

  do a = 1, 3
    w(re, a) = u(re, a, 1)*v(re, 1) - u(im, a, 1)*v(im, 1)
    w(im, a) = u(re, a, 1)*v(im, 1) + u(im, a, 1)*v(re, 1)
    do b = 2, 3
      w(re, a) = w(re, a) + u(re, a, b)*v(re, b) - u(im, a, b)*v(im, b)
      w(im, a) = w(im, a) + u(re, a, b)*v(im, b) + u(im, a, b)*v(re, b)
    end do
  end do
end subroutine multiply
