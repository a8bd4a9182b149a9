! Molecular forces from a neighbour list: Lennard-Jones by atom type, and the real-space part of Ewald's sum.
module pair_forces_module
  use draws
  implicit none
  integer, parameter :: mxlist = 32, ntypes = 3
  integer :: natms
  real(8) :: cell, rcut = 1.6d0, alpha = 1.1d0, engcpe, virial, lj1(ntypes, ntypes), lj2(ntypes, ntypes)
  real(8), allocatable, dimension(:) :: xxx, yyy, zzz, chge, fxx, fyy, fzz
  integer, allocatable :: ltype(:), lentry(:), list(:,:)
contains

  subroutine pair_forces()
    real(8), parameter :: a1 = 0.254829592d0, a2 = -0.284496736d0, a3 = 1.421413741d0, a4 = -1.453152027d0, &
                          a5 = 1.061405429d0, pp = 0.3275911d0, twosqpi = 1.1283791670955126d0
    real(8) :: rcell, rcsq, fx, fy, fz, xdf, ydf, zdf, rsq, rrr, r2inv, r6inv, tt, exp1, erc, chgprd, gamma
    integer :: i, j, m
    rcell = 1d0/cell
    rcsq = rcut**2
    !$omp parallel do reduction(+:engcpe, virial) &
    !$omp private(fx, fy, fz, xdf, ydf, zdf, rsq, rrr, r2inv, r6inv, tt, exp1, erc, chgprd, gamma, j)
    do i = 1, natms
      fx = 0d0; fy = 0d0; fz = 0d0
      do m = 1, lentry(i)
        j = list(m, i)
        xdf = xxx(i) - xxx(j)
        ydf = yyy(i) - yyy(j)
        zdf = zzz(i) - zzz(j)
        xdf = xdf - cell*anint(xdf*rcell)
        ydf = ydf - cell*anint(ydf*rcell)
        zdf = zdf - cell*anint(zdf*rcell)
        rsq = xdf**2 + ydf**2 + zdf**2
        if (rsq >= rcsq) cycle
        r2inv = 1d0/rsq
        r6inv = r2inv**3
        gamma = r6inv*(lj1(ltype(j), ltype(i))*r6inv - lj2(ltype(j), ltype(i)))*r2inv
        rrr = sqrt(rsq)
        chgprd = chge(i)*chge(j)
        tt = 1d0/(1d0 + pp*alpha*rrr)
        exp1 = exp(-(alpha*rrr)**2)
        erc = tt*(a1 + tt*(a2 + tt*(a3 + tt*(a4 + tt*a5))))*exp1/rrr
        gamma = gamma + chgprd*(erc + twosqpi*alpha*exp1)*r2inv
        engcpe = engcpe + 0.5d0*chgprd*erc
        virial = virial - 0.5d0*gamma*rsq
        fx = fx + gamma*xdf; fy = fy + gamma*ydf; fz = fz + gamma*zdf
      end do
      fxx(i) = fxx(i) + fx; fyy(i) = fyy(i) + fy; fzz(i) = fzz(i) + fz
    end do
  end subroutine pair_forces

  ! Atoms near the sites of a cubic lattice, whose last layer may be partly empty.
  subroutine setup(count)
    integer, intent(in) :: count
    integer :: side, i, j, m, site(3), near(3)
    real(8) :: apart(3)
    call restart()
    natms = count
    side = max(4, ceiling(count**(1d0/3) - 1d-6))
    cell = side
    call draw(xxx, natms, -0.15d0, 0.15d0)
    call draw(yyy, natms, -0.15d0, 0.15d0)
    call draw(zzz, natms, -0.15d0, 0.15d0)
    call draw(fxx, natms, 0d0, 0d0); call draw(fyy, natms, 0d0, 0d0); call draw(fzz, natms, 0d0, 0d0)
    call draw(chge, natms, -1d0, 1d0)
    call fill(lj1, size(lj1), 4d0, 5d0); call fill(lj2, size(lj2), 2d0, 3d0)
    ltype = 2 + nint(1.4d0*chge)
    if (allocated(list)) deallocate (lentry, list)
    allocate (lentry(natms), list(mxlist, natms), source=0)
    do i = 1, natms
      xxx(i) = xxx(i) + mod(i - 1, side); yyy(i) = yyy(i) + mod((i - 1)/side, side); zzz(i) = zzz(i) + (i - 1)/side**2
    end do
    do i = 1, natms
      site = [mod(i - 1, side), mod((i - 1)/side, side), (i - 1)/side**2]
      do m = 0, 26
        near = site + [mod(m, 3), mod(m/3, 3), m/9] - 1
        j = 1 + sum(modulo(near, side)*[1, side, side**2])
        if (j == i .or. j > natms) cycle
        apart = [xxx(j) - xxx(i), yyy(j) - yyy(i), zzz(j) - zzz(i)] + (near - modulo(near, side))
        if (sum(apart**2) > (rcut + 0.2d0)**2) cycle
        lentry(i) = lentry(i) + 1
        list(lentry(i), i) = j
      end do
    end do
    engcpe = 0
    virial = 0
  end subroutine setup
end module pair_forces_module
