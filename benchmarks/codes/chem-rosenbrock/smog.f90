! Gas-phase photochemistry in each grid box: a table-driven mechanism, two-stage Rosenbrock, dense LU.
module smog
  implicit none
  integer, parameter :: wp = selected_real_kind(14), nspec = 9, nreac = 12
  integer, parameter :: o3 = 1, no = 2, no2 = 3, oh = 4, ho2 = 5, co = 6, h2o2 = 7, hno3 = 8, hcho = 9
  integer :: ncell, ireac(2,nreac)
  real(wp) :: stoich(nspec,nreac), arr_a(nreac), arr_e(nreac), dtchem
  real(wp), allocatable :: conc(:,:), temp(:), airden(:), cossza(:)
contains
  subroutine reaction(r, a, e, r1, r2, p1, p2, p3)
    integer, intent(in) :: r, r1, r2, p1, p2, p3
    real(wp), intent(in) :: a, e
    integer :: m, s(5)
    arr_a(r) = a; arr_e(r) = e; ireac(:,r) = [r1, r2]
    s = [r1, r2, p1, p2, p3]
    stoich(:,r) = 0
    do m = 1, 5
      if (s(m) > 0) stoich(s(m),r) = stoich(s(m),r) + merge(-1, 1, m <= 2)
    end do
  end subroutine reaction

  subroutine chem_init(n)
    integer, intent(in) :: n
    integer :: i
    if (allocated(conc)) deallocate(conc, temp, airden, cossza)
    allocate(conc(n,nspec), temp(n), airden(n), cossza(n))
    ncell = n; dtchem = 60
    call reaction(1, 1.1d-2, 0.3d0, no2, 0, no, o3, 0)
    call reaction(2, 6.0d-6, 1.2d0, o3, 0, oh, oh, 0)
    call reaction(3, 1.0d-5, 0.5d0, h2o2, 0, oh, oh, 0)
    call reaction(4, 5.0d-5, 0.6d0, hcho, 0, ho2, ho2, co)
    call reaction(5, 3.0d-12, 1500d0, o3, no, no2, 0, 0)
    call reaction(6, 2.2d-13, 0d0, co, oh, ho2, 0, 0)
    call reaction(7, 3.3d-12, -270d0, ho2, no, oh, no2, 0)
    call reaction(8, 3.0d-13, -460d0, ho2, ho2, h2o2, 0, 0)
    call reaction(9, 1.7d-12, 940d0, o3, oh, ho2, 0, 0)
    call reaction(10, 1.0d-14, 490d0, o3, ho2, oh, 0, 0)
    call reaction(11, 5.5d-12, -125d0, hcho, oh, ho2, co, 0)
    call reaction(12, 1.8d-30, 0d0, no2, oh, hno3, 0, 0)
    do i = 1, n
      temp(i) = 270 + 28*sin(0.017_wp*i)
      airden(i) = 1.8e19_wp + 0.7e19_wp*sin(0.017_wp*i)
      cossza(i) = 0.25_wp + 0.7_wp*sin(0.0031_wp*i)
      conc(i,:) = 1e-9_wp*airden(i)*[40d0, 0.4d0, 1.5d0, 1d-4, 5d-3, 120d0, 1d0, 0.5d0, 2d0]
      conc(i,no:no2) = conc(i,no:no2)*(1.2_wp + sin(0.23_wp*i))
    end do
  end subroutine chem_init

  subroutine rate_constants(t, m, mu, rk)
    real(wp), intent(in) :: t, m, mu
    real(wp), intent(out) :: rk(nreac)
    real(wp) :: k0, x
    rk(1:4) = 0
    if (mu > 0.02_wp) rk(1:4) = arr_a(1:4)*exp(-arr_e(1:4)/mu)
    rk(5:11) = arr_a(5:11)*exp(-arr_e(5:11)/t)
    k0 = arr_a(12)*m*(300/t)**3.2_wp                  ! Troe fall-off
    x = k0/2.8e-11_wp
    rk(12) = k0/(1 + x)*0.6_wp**(1/(1 + log10(x)**2))
  end subroutine rate_constants

  subroutine fun(y, rk, f)
    real(wp), intent(in) :: y(nspec), rk(nreac)
    real(wp), intent(out) :: f(nspec)
    real(wp) :: w
    integer :: r
    f = 0
    do r = 1, nreac
      w = rk(r)*y(ireac(1,r))
      if (ireac(2,r) > 0) w = w*y(ireac(2,r))
      f = f + stoich(:,r)*w
    end do
  end subroutine fun

  subroutine decomp(n, a)
    integer, intent(in) :: n
    real(wp), intent(inout) :: a(n,n)
    integer :: j, k
    do k = 1, n - 1
      a(k+1:n,k) = a(k+1:n,k)/a(k,k)
      do j = k + 1, n
        a(k+1:n,j) = a(k+1:n,j) - a(k+1:n,k)*a(k,j)
      end do
    end do
  end subroutine decomp

  subroutine solve(n, a, b)
    integer, intent(in) :: n
    real(wp), intent(in) :: a(n,n)
    real(wp), intent(inout) :: b(n)
    integer :: i
    do i = 2, n
      b(i) = b(i) - dot_product(a(i,1:i-1), b(1:i-1))
    end do
    do i = n, 1, -1
      b(i) = (b(i) - dot_product(a(i,i+1:n), b(i+1:n)))/a(i,i)
    end do
  end subroutine solve

  subroutine chem_driver()
    real(wp), parameter :: gam = 1.7071067811865475_wp
    real(wp) :: y(nspec), rk(nreac), a(nspec,nspec), k1(nspec), k2(nspec), h
    integer :: icell, isub, nsub, r, s1, s2, m
    do icell = 1, ncell
      y = conc(icell,:)
      call rate_constants(temp(icell), airden(icell), cossza(icell), rk)
      nsub = 3
      if (cossza(icell) > 0.02_wp) nsub = 6
      h = dtchem/nsub
      do isub = 1, nsub
        a = 0
        do m = 1, nspec
          a(m,m) = 1
        end do
        do r = 1, nreac
          s1 = ireac(1,r); s2 = ireac(2,r)
          if (s2 == 0) then
            a(:,s1) = a(:,s1) - gam*h*rk(r)*stoich(:,r)
          else
            a(:,s1) = a(:,s1) - gam*h*rk(r)*y(s2)*stoich(:,r)
            a(:,s2) = a(:,s2) - gam*h*rk(r)*y(s1)*stoich(:,r)
          end if
        end do
        call decomp(nspec, a)
        call fun(y, rk, k1)
        call solve(nspec, a, k1)
        call fun(max(y + h*k1, 0.0_wp), rk, k2)
        k2 = k2 - 2*k1
        call solve(nspec, a, k2)
        y = max(y + h*(1.5_wp*k1 + 0.5_wp*k2), 1.0_wp)
      end do
      conc(icell,:) = y
    end do
  end subroutine chem_driver

  real(wp) function chem_checksum()
    chem_checksum = sum(log(conc))/ncell
  end function chem_checksum
end module smog
