! Constants, saved locals and intrinsics.

!> unrolled_constants
subroutine unrolled_constants(n, x, y, id)
  include 'head'
  real(8), parameter :: node(3) = [1.1d0, 2.3d0, 0.9061798459386640d0]
  integer :: k
  do j = 1, n
    do k = 0, 3
      if (k + 9 > id(j) + 9*(1 - min(k, 1)) + 3) then
        x(j) = x(j) + y(j)*node(k)**5 + (0.1d0*k)**3 + 7/k + mod(id(j), k) + sqrt(k - 1d0) + ishft(id(j), 33 - 11*k)
      end if
    end do
  end do
end
!> constant_arrays
subroutine constant_arrays(n, x, y, id)
  include 'head'
  integer :: k
  real(4), parameter :: node(*) = [(0.37*k, k=1, 20)], twice(*) = 2*[node, 1.]
  complex(8), parameter :: turn = (1.1d0, 0.7d0)
  do j = 1, n
    x(j) = x(j)*sum(y(j) + tanh(node) + node**7) + size(twice) + twice(21)
    y(j) = y(j)*real(turn/(0.3d0, 1.9d0)) + maxval([(sinh(0.3*k), k=1, 20)] + x(j))
  end do
end
!> data_is_no_constant
subroutine data_is_no_constant(n, x, y, id)
  include 'head'
  real(8), external :: response
  do j = 1, n
    x(j) = response(x(j))
  end do
end
real(8) function response(r)
  real(8) :: r, nought, u(2), v(2)
  complex(8) :: a, b
  data a/(1.1d0, 0.7d0)/, b/(0.3d0, 1.9d0)/, nought/0/
  data(u(k), v(k), k=1, 2)/10, 20, 2*-3/
  response = r*real(a/b) + aimag(a*b) + u(2) + v(1)
  if (r < nought) response = sqrt(nought - 1) + 1/nought
end
!> namelist_changes_a_local
subroutine namelist_changes_a_local(n, x, y, id)
  include 'head'
  do j = 1, n
    x(j) = damped(x(j))
  end do
contains
  real(8) function damped(r, input)
    real(8) :: r, rate = 1
    character(*), optional :: input
    namelist /settings/ rate
    if (present(input)) read (input, nml=settings)
    damped = r*rate
  end function
end
!> another_call_reads_it
subroutine another_call_reads_it(n, x, y, id)
  include 'head'
  do j = 1, n
    y(j) = remembered(x(j))
  end do
  x(1) = remembered()
contains
  real(8) function remembered(r)
    real(8), optional :: r
    real(8), save :: held
    if (present(r)) held = r
    remembered = held
  end function
end
!> saved_scratch
subroutine saved_scratch(n, x, y, id)
  include 'head'
  do j = 1, n
    y(j) = folded(x(j))
  end do
contains
  real(8) function folded(r, unit)
    real(8) :: r
    integer, optional :: unit
    real(8), save :: work(2, 3)
    work = r
    work(2, 2) = 1
    if (present(unit)) write (unit) work
    folded = sum(reshape(work, [6])*[1, 2, 3, 4, 5, 6])
  end function
end
!> extremes_pass_over_nans
subroutine extremes_pass_over_nans(n, x, y, id)
  include 'head'
  real(8) :: v(3)
  do j = 1, n
    v = sqrt([y(j), x(j) - 4, y(n + 1 - j)])
    x(j) = minval(v) + maxval(v(1:modulo(id(j), 4)))*1d-300 + minval(v, mask=v*id(j) /= 0)*1d-300
  end do
end
!> sums_of_constructors
subroutine sums_of_constructors(n, x, y, id)
  include 'head'
  real(8) :: v(3)
  integer :: k
  do j = 1, n
    v = y(j)/[3, 7, 9]
    x(j) = sum([x(j), v, y(j)]) + product([v, x(j)]) + sum([x(j), (v(k), k=1, 3)])
    id(j) = int(sign(1d0, sum([y(j), y(j)])) + sign(2d0, sum(3*[y(j), y(j)])) + sign(4d0, sum([(v(k), k=1, 3)])))
  end do
end
!> keywords_in_any_order
subroutine keywords_in_any_order(n, x, y, id)
  include 'head'
  real(8) :: v(3)
  character(len=2 - 5) :: empty
  do j = 1, n
    v = [x(j), y(j), 1d0]
    x(j) = sum(mask=v > 0, array=v)/3 + merge(mask=y(j) > 0, fsource=x(j), tsource=y(j))/3 + len(empty)
    y(j) = 2**(bit_size(1_8) - 24) + sum(maxloc(v, v < 2, kind=8)) + real(1.5q0*y(j), 8)
  end do
end
!> kind_is_unknown refused: a kind that is computed
subroutine kind_is_unknown(n, x, y, id)
  include 'head'
  do j = 1, n
    x(j) = real(id(j), maxval([4, 8]))/3
  end do
end
!> specific_names_have_their_own_kinds
subroutine specific_names_have_their_own_kinds(n, x, y, id)
  include 'head'
  do j = 1, n
    x(j) = amax1(x(j), y(j))/3 + dmin1(real(x(j)), 2.)/3
  end do
end
!> halves_in_disguise
subroutine halves_in_disguise(n, x, y, id)
  include 'head'
  real(8), parameter :: index(2) = [0.25d0, 0.5d0], nought = 0
  do j = 1, n
    x(j) = abs(y(j))**index(2) + x(j)**(2d0**(-1)) + (x(j) + 1)**(nought + 0.5d0) + (x(j) + 2)**(-(-0.5d0))
    y(j) = y(j)**sqrt(0.25d0)
  end do
end
!> chains_of_powers
subroutine chains_of_powers(n, x, y, id)
  include 'head'
  integer :: m
  real(8) :: e
  m = 2 + n/9000
  e = m
  do j = 1, n
    x(j) = x(j)**3**m + x(j)**2d0**(-m/2) + x(j)**e**2 + (y(j)**m)**3 + (x(j)**e + 1)**5
    y(j) = sum([x(j), y(j)]**7) + sum((/x(j), y(j)/)**5)
  end do
end
!> logical_products
subroutine logical_products(n, x, y, id)
  include 'head'
  logical(1) :: a(2)
  logical(8) :: b(2)
  do j = 1, n
    a = [x(j), y(j)] > 1
    b = [x(j), y(j)] < 3
    id(j) = kind(dot_product(a, b))
  end do
end
!> transpose_of_components refused: `transpose`
subroutine transpose_of_components(n, x, y, id)
  include 'head'
  type pair
    real(8) :: a, b
  end type
  type(pair) :: m(2, 2)
  real(8) :: t(2, 2)
  do j = 1, n
    m%a = x(j)*reshape([1, 2, 3, 4], [2, 2])
    m%b = y(j)
    t = transpose(m%a)
    m%b = transpose(m%a)
    y(j) = t(1, 2) + m(2, 1)%b + corner(transpose(m%a))
  end do
contains
  real(8) function corner(c)
    real(8), intent(in) :: c(:, :)
    corner = c(1, 2)
  end function
end
!> integer_part_has_no_sign
subroutine integer_part_has_no_sign(n,x,y,id)
  include 'head'
  do j=1,n
    x(j)=int(y(j))/50d0
    y(j)=ceiling(y(j))
  end do
end
!> assigned_integer_has_no_sign
subroutine assigned_integer_has_no_sign(n,x,y,id)
  include 'head'
  integer(8) :: l
  integer(2) :: s
  complex(8) :: z
  real(4) :: r
  do j=1,n
    k=y(j)
    l=y(j)
    s=y(j)
    z=y(j)
    m=z
    r=y(j)
    i=r
    x(j)=k
    if (id(j)==0) x(j)=l
    if (id(j)==1) x(j)=s
    if (id(j)==2) x(j)=m
    if (id(j)==3) x(j)=real(i,4)
    if (id(j)==4) x(j)=nint(y(j))
    if (id(j)==5) x(j)=floor(y(j),8)
  end do
end
