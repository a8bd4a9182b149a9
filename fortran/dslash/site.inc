! The terms that stay on one site. There a field is f(part, chirality, s, site): the lanes, colours and two spins of
! a chirality are adjacent, and are all treated alike. The Wilson operator is the case ls = 1, wall = 0.

! out = scale out + diagonal f - P- f(s + 1) - P+ f(s - 1), where f beyond each end is -wall times that at the other.
subroutine add_site_term(parts, ls, sites, dagger, diagonal, wall, scale, f, out)
  integer, intent(in) :: parts, ls, sites
  logical, intent(in) :: dagger
  real(wp), intent(in) :: diagonal, wall, scale, f(parts, 2, ls, sites)
  real(wp), intent(inout) :: out(parts, 2, ls, sites)
  real(wp) :: coupling
  integer :: site, s, chirality, part, next

  do site = 1, sites
    do s = 1, ls
      do chirality = 1, 2
        next = merge(s - 1, s + 1, (chirality == 1) .neqv. dagger)
        coupling = merge(wall, -1.0_wp, next < 1 .or. next > ls)
        if (next < 1) next = ls
        if (next > ls) next = 1
        do part = 1, parts
          out(part, chirality, s, site) = scale*out(part, chirality, s, site) &
                                          + diagonal*f(part, chirality, s, site) + coupling*f(part, chirality, next, site)
        end do
      end do
    end do
  end do
end subroutine add_site_term

! out = matrix f, with one matrix along s for each chirality.
subroutine mix_slices(parts, ls, sites, matrix, f, out)
  integer, intent(in) :: parts, ls, sites
  real(wp), intent(in) :: matrix(ls, ls, 2), f(parts, 2, ls, sites)
  real(wp), intent(inout) :: out(parts, 2, ls, sites)
  real(wp) :: total(2)
  integer :: site, s, t, part

  do site = 1, sites
    do s = 1, ls
      do part = 1, parts
        total = 0
        do t = 1, ls
          total = total + matrix(s, t, :)*f(part, :, t, site)
        end do
        out(part, :, s, site) = total
      end do
    end do
  end do
end subroutine mix_slices
