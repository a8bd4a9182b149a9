! Monte Carlo histories in a slab: a binary search of each nuclide's energy grid, flights, tallies and elastic
! scattering.
module neutrons_module
  use draws
  implicit none
  integer, parameter :: nnuc = 3, nbin = 50, max_events = 8
  type neutron
    real(8) :: x, mu, erg, wgt
    integer(8) :: seed
    integer :: ncoll, fate  ! 0 alive, 1 leaked, 2 killed
  end type neutron
  integer :: n, nes(nnuc) = [600, 3000, 20000]
  real(8) :: awr(nnuc) = [1d0, 15.86d0, 236d0], density(nnuc) = [0.04d0, 0.04d0, 0.01d0], width = 20d0
  real(8), allocatable :: energy(:,:), total(:,:), absorption(:,:), flux(:)
  type(neutron), allocatable :: bank(:)
contains

  real(8) function rang(seed)
    integer(8), intent(inout) :: seed
    seed = mod(16807_8*seed, 2147483647_8)
    rang = dble(seed)*4.656612875245797d-10
  end function rang

  integer function binary_search(array, length, val) result(l)
    integer, intent(in) :: length
    real(8), intent(in) :: array(length), val
    integer :: r, middle
    l = 1
    r = length
    do while (r - l > 1)
      middle = (l + r)/2
      if (val >= array(middle)) then
        l = middle
      else
        r = middle
      end if
    end do
  end function binary_search

  subroutine history(p, flux)
    type(neutron), intent(inout) :: p
    real(8), intent(inout) :: flux(nbin)
    real(8) :: sigt(nnuc), siga(nnuc), macro, f, cutoff, a, mucm, ratio, mulab
    integer :: event, i, ie, bin
    do event = 1, max_events
      macro = 0d0
      do i = 1, nnuc
        ie = binary_search(energy(:, i), nes(i), p%erg)
        f = (p%erg - energy(ie, i))/(energy(ie + 1, i) - energy(ie, i))
        sigt(i) = density(i)*((1d0 - f)*total(ie, i) + f*total(ie + 1, i))
        siga(i) = density(i)*((1d0 - f)*absorption(ie, i) + f*absorption(ie + 1, i))
        macro = macro + sigt(i)
      end do
      p%x = p%x - p%mu*log(rang(p%seed))/macro
      if (p%x < 0d0 .or. p%x >= width) then
        p%fate = 1
        return
      end if
      bin = int(p%x/width*nbin) + 1
      flux(bin) = flux(bin) + p%wgt/macro
      p%ncoll = p%ncoll + 1

      cutoff = rang(p%seed)*macro
      do i = 1, nnuc - 1
        cutoff = cutoff - sigt(i)
        if (cutoff < 0d0) exit
      end do
      p%wgt = p%wgt*(1d0 - siga(i)/sigt(i))
      if (p%wgt < 0.25d0) then
        if (rang(p%seed) > p%wgt) then
          p%fate = 2
          return
        end if
        p%wgt = 1d0
      end if

      a = awr(i)
      mucm = 2d0*rang(p%seed) - 1d0
      ratio = 1d0 + a*a + 2d0*a*mucm
      p%erg = max(p%erg*ratio/(1d0 + a)**2, 1d-9)
      mulab = (1d0 + a*mucm)/sqrt(ratio)
      p%mu = p%mu*mulab + sqrt(max(0d0, (1d0 - p%mu**2)*(1d0 - mulab**2)))*cos(twopi*rang(p%seed))
    end do
  end subroutine history

  subroutine neutrons()
    integer :: j
    !$omp parallel do reduction(+:flux)
    do j = 1, n
      if (bank(j)%fate == 0) call history(bank(j), flux)
    end do
  end subroutine neutrons

  subroutine setup(count)
    integer, intent(in) :: count
    integer :: i, j
    call restart()
    n = count
    j = maxval(nes)
    if (.not. allocated(energy)) allocate (energy(j, nnuc), total(j, nnuc), absorption(j, nnuc))
    do i = 1, nnuc
      do j = 1, size(energy, 1)
        energy(j, i) = 1d-10*exp(26.1d0*min(j - uniform(0.1d0, 0.9d0), dble(nes(i)))/nes(i))
        total(j, i) = 4d0*i + 2d0*sin(0.01d0*j) + uniform(0d0, 2d0*i)
        absorption(j, i) = total(j, i)*uniform(0d0, 0.15d0*i)
      end do
    end do
    flux = spread(0d0, 1, nbin)
    if (allocated(bank)) deallocate (bank)
    allocate (bank(n))
    do j = 1, n
      bank(j) = neutron(uniform(0d0, width), 0d0, 0d0, 1d0, 0, 0, 0)
      bank(j)%mu = uniform(-1d0, 1d0)
      bank(j)%erg = exp(uniform(-10d0, 2d0))
      bank(j)%seed = int(uniform(1d0, 2d9), 8)
    end do
  end subroutine setup
end module neutrons_module
