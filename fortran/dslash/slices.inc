! out = matrix f, with one matrix along s for each chirality. Here a field is f(part, chirality, s, site):
! the lanes, colours and two spins of a chirality are adjacent, and are all treated alike.
subroutine mix_slices(ls, sites, matrix, f, out)
  integer, parameter :: parts = 12*lanes
  integer, intent(in) :: ls, sites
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
