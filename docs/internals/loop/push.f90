subroutine push(n, x, v, e, rho)
  integer :: n, i, k
  real(8) :: x(n), v(n), e(0:16), rho(0:16), w
  do i = 1, n
    call locate(x(i), k, w)
    v(i) = v(i) + (e(k + 1) - e(k))*w**2
    if (v(i) > 1) v(i) = log(v(i))
    rho(k) = rho(k) + w
  end do
end

subroutine locate(x, k, w)
  integer :: k
  real(8) :: x, w
  k = int(x)
  w = x - k
end
