! Arithmetic that GCC 12 fuses or simplifies in spite of its flags.

!> rotation_of_a_pair
subroutine rotation_of_a_pair(n, x, y, id)
  include 'head'
  real(8) v(2,n),c,s,t
  v(1,:)=x
  v(2,:)=y
  c=cos(x(1))
  s=sin(x(1))
  do j = 1, n
    t=v(1,j)
    v(1,j)=t*c-v(2,j)*s
    v(2,j)=t*s+v(2,j)*c
  end do
  x=v(1,:)
  y=v(2,:)
end subroutine
!> rotation_in_single
subroutine rotation_in_single(n, x, y, id)
  include 'head'
  real(4) v(2,n),c,s,t
  v(1,:)=x
  v(2,:)=y
  c=cos(x(1))
  s=sin(x(1))
  do j = 1, n
    t=v(1,j)
    v(1,j)=t*c-v(2,j)*s
    v(2,j)=t*s+v(2,j)*c
  end do
  x=v(1,:)
  y=v(2,:)
end subroutine
!> rotation_of_two_of_three
subroutine rotation_of_two_of_three(n, x, y, id)
  include 'head'
  real(8) v(3,n),c,s,t
  v(1,:)=x
  v(2,:)=y
  v(3,:)=1
  c=cos(x(1))
  s=sin(x(1))
  do j = 1, n
    t=v(1,j)
    v(1,j)=t*c-v(2,j)*s
    v(2,j)=t*s+v(2,j)*c
  end do
  x=v(1,:)
  y=v(2,:)
end subroutine
!> difference_beside_a_sum
subroutine difference_beside_a_sum(n, x, y, id)
  include 'head'
  real(8) v(2,n)
  do j = 1, n
    v(1,j)=.3d0*y(j)-x(j)
    v(2,j)=.7d0*y(j)+x(j)
  end do
  x=v(1,:)
  y=v(2,:)
end subroutine
!> sum_beside_a_difference
subroutine sum_beside_a_difference(n, x, y, id)
  include 'head'
  real(8) v(2,n),w(2,n)
  w(1,:)=x
  w(2,:)=y
  do j = 1, n
    v(1,j)=w(1,j)*w(1,j)+w(2,j)
    v(2,j)=w(2,j)*w(2,j)-w(1,j)
  end do
  x=v(1,:)
  y=v(2,:)
end subroutine
!> real_butterfly
subroutine real_butterfly(n, x, y, id)
  include 'head'
  real(8) d(2*n),e(2*n),wr,wi,tr,ti
  d=[x,y]
  e=[y,x]
  wr=cos(x(1))
  wi=sin(x(1))
  do j = 1, n
    tr=wr*e(2*j-1)-wi*e(2*j)
    ti=wr*e(2*j)+wi*e(2*j-1)
    e(2*j-1)=d(2*j-1)-tr
    e(2*j)=d(2*j)-ti
    d(2*j-1)=d(2*j-1)+tr
    d(2*j)=d(2*j)+ti
  end do
  x=d(1:n)
  y=e(1:n)
end subroutine
!> rounding_to_single
subroutine rounding_to_single(n, x, y, id)
  include 'head'
  real(8) v(4,n)
  v=spread(x,1,4)
  do j = 1, n
    v(:,j)=dble(real(v(:,j)))
  end do
  x=v(1,:)
  y=v(4,:)
end subroutine
!> low_part_of_a_pair
subroutine low_part_of_a_pair(n, x, y, id)
  include 'head'
  real(8) v(2,n)
  v(1,:)=x
  v(2,:)=y
  do j = 1, n
    v(1,j)=v(1,j)-real(v(1,j))
    v(2,j)=v(2,j)-real(v(2,j))
  end do
  x=v(1,:)
  y=v(2,:)
end subroutine
!> rounding_of_members_to_single
subroutine rounding_of_members_to_single(n, x, y, id)
  include 'head'
  type p
    real(8) a,b
  end type
  type(p) q(n)
  q%a=x
  q%b=y
  do j = 1, n
    q(j)%a=sngl(q(j)%a)
    q(j)%b=sngl(q(j)%b)
  end do
  x=q%a
  y=q%b
end subroutine
!> zero_minus_an_integer
subroutine zero_minus_an_integer(n, x, y, id)
  include 'head'
  do j = 1, n
    x(j)=0d0-id(j)
  end do
end subroutine
!> sum_of_scaled_named_constant
subroutine sum_of_scaled_named_constant(n, x, y, id)
  include 'head'
  real(8),parameter::c(2)=[1d0,2d0]
  do j = 1, n
    y(j)=sum(c*y(j))
  end do
end
!> sum_of_scaled_integer_constructor
subroutine sum_of_scaled_integer_constructor(n, x, y, id)
  include 'head'
  do j = 1, n
    y(j)=sum(y(j)*[1,2])
  end do
end
!> sum_scaled_by_call_is_regrouped refused: a function's result scales
subroutine sum_scaled_by_call_is_regrouped(n, x, y, id)
  include 'head'
  real(8)::w(3)
  do j = 1, n
    w=[x(j),y(j),0.3d0]
    y(j)=sum(tripled(y(j))*[x(j),w])
  end do
contains
  pure real(8) function tripled(a)
    real(8),intent(in)::a
    tripled=3*a
  end function
end
!> extremes_among_nans_and_infinities
subroutine extremes_among_nans_and_infinities(n, x, y, id)
  include 'head'
  real(8) :: special(0:4), v(3), zero
  zero = 0*x(1)
  special = [zero/zero, 1/zero, -1/zero, 1d0, -2d0]
  do j = 1, n
    v = special([mod(j, 5), mod(j/5, 5), mod(j/25, 5)])
    x(j) = minval(v)
    y(j) = maxval(v)
    id(j) = merge(1, 0, isnan(minval(v, mask=v /= 1)))
  end do
end subroutine
