! One loop for each feature of lanes. Every one takes (n, x, y, k), with x in [0, 8) and k in [-3, 8].
module features
  implicit none
  type cell
    real(8) :: p(3)
    logical(1) :: on
    real :: f
    complex(8) :: z
    real(8), allocatable :: own(:, :)
    real(8), pointer :: shared(:) => null()
    character(3) :: tag
  end type cell
  type marker
    real(8) :: x(3), v
    integer :: id
  end type marker
  type(cell) :: cells(-3:8)
  real(8), target :: tab(-4:40)
  real(8) :: places(300), grid(50), last, kept(5), top, total
  integer :: head(8), next(300), tally(-3:8), listed, list(2000), last_index
  integer :: three = 3, twenty = 20, odd = 49, zero = 0, culprit = 0
  character(8) :: word = "abcde"
contains

  subroutine prepare()
    integer :: i, c
    tab = [(1/(i + 5.5d0), i = -4, 40)]
    places = [(mod(i*37, 101)*8d0/101, i = 1, 300)]
    grid = 0; last = -1; kept = -2; top = -9; total = 0; head = 0; tally = 0; listed = 0; list = 0; last_index = -7
    do i = 1, 300
      c = int(places(i)) + 1
      if (c == 4) cycle
      next(i) = head(c); head(c) = i
    end do
    do c = -3, 8
      cells(c)%p = [c, 2*c, -c]/7d0; cells(c)%on = mod(c, 3) > 0; cells(c)%f = c/3.0; cells(c)%z = cmplx(c, 1, 8)
      cells(c)%tag = achar(100 + c)
      if (.not. cells(c)%on .or. allocated(cells(c)%own)) cycle
      allocate (cells(c)%own(2:3, c), source=reshape(tab(1:2*c), [2, c]))
      cells(c)%shared => tab(3*c:0:-2)
    end do
  end subroutine prepare

  subroutine exits(n, x, y, k)
    integer :: n, k(n), j, i, trips
    real(8) :: x(n), y(n), s, before
    do j = 1, n
      s = x(j) + 1; trips = 0
      outer: do
        before = s
        do i = k(j), 12, 2
          s = 0.5d0*(s + x(j)/s) + 1d-3/(1 + s*s) + sqrt(s)*1d-4
          if (abs(s - before) < 1d-6) exit outer
          if (s > 3) cycle outer
          trips = trips + 1
        end do
        if (trips > 40) exit
      end do outer
      y(j) = s + trips + i
      tally(k(j)) = tally(k(j)) + trips
    end do
  end subroutine exits

  subroutine nested_work_lists(n, x, y, k)
    integer :: n, k(n), j, i, trips
    real(8) :: x(n), y(n), s
    do j = 1, n
      s = x(j)
      if (y(j) > 0.3) then
        do i = 1, k(j) + 30
          s = sqrt(s + i)/(1 + s) + tab(k(j))/(3 + s)
          if (s > 1.5) then
            trips = 0
            do while (trips < mod(j, 17))
              trips = trips + 1; s = s/(1 + s*s) + sqrt(s + j)/30 + exp(-s)
            end do
            x(j) = x(j) + s
            grid(i) = grid(i) + trips
          end if
          if (s < 0.2) goto 10
        end do
        s = -s
      end if
10    y(j) = s
    end do
  end subroutine nested_work_lists

  ! Only the flag of the branch differs between the lanes of its loops.
  subroutine uniform_work(n, x, y, k)
    integer :: n, k(n), j, i
    real(8) :: x(n), y(n), s, t
    do j = 1, n
      if (y(j) > -0.5) then
        if (y(j) < 0) cycle
        s = 0; t = 0
        do i = 1, twenty
          s = sqrt(s + i)/3 + 1/(s + 2)
        end do
        do i = 1, twenty
          t = sqrt(t + i)/3 + 1/(t + 2)
        end do
        last = s + x(j)
        x(j) = s + sin(t*x(j))
      end if
    end do
  end subroutine uniform_work

  subroutine uniform_values(n, x, y, k)
    integer :: n, k(n), j, i, m
    real(8) :: x(n), y(n), s, w(6)
    do j = 1, n
      w = tab(1:6); s = x(j); m = 0
      do i = 1, twenty
        m = m + 2
        w(mod(i, 6) + 1) = w(mod(m, 6) + 1) + 1
        s = sin(s*w(2)) + m
        if (mod(i, three) == 0) m = m - 1
        if (s > 25 + k(j)) exit
      end do
      y(j) = s
    end do
  end subroutine uniform_values

  subroutine walk(n, x, y, k)
    integer :: n, k(n), j, own, c, other
    real(8) :: x(n), y(n), s
    do j = 1, n
      own = int(x(j)) + 1; s = 0
      if (y(j) < -1) cycle
      do c = max(own - 1, 1), min(own + 1, 8)
        other = head(c)
        do while (other > 0)
          if (abs(places(other) - x(j)) < 0.07) then
            s = s + exp(places(other) - x(j))/(2 + x(j)); last_index = other
          end if
          other = next(other)
        end do
      end do
      y(j) = s
    end do
  end subroutine walk

  subroutine columns(n, x, y, k)
    integer :: n, k(n), j, i, found
    real(8) :: x(n), y(n), w(0:41), s, t
    real(16) :: trips
    do j = 1, n
      w = 0; s = 0; found = -1; trips = 0
      do i = 1, merge(twenty + 9/k(j), twenty, k(j) /= 0)
        t = tab(i)*x(j)
        w(i) = sin(t)
        trips = trips + 1
        if (t > 0.3) then
          found = i; s = s + t*t
        end if
        grid(i) = grid(i) + j; grid(i + 1) = grid(i + 1) + 1
        if (mod(j + i, 997) == 0) then
          listed = listed + 1; list(listed) = 100*j + i
        end if
      end do
      y(j) = s + w(k(j) + 4) + found + i + trips
    end do
  end subroutine columns

  ! Its inner loop runs on lanes only if the stride is not zero.
  subroutine guarded_nest(n, x, y, k)
    integer :: n, k(n), j, i
    real(8) :: x(n), y(n)
    do i = 1, 1
      do j = 1, n/3
        y(j*three + (i - 1)*n) = pick(x(j), k(j))
      end do
    end do
  end subroutine guarded_nest

  real(8) function pick(v, place)
    real(8) :: v, w(4)
    integer :: place
    w = v*[1, 2, 3, 4]
    pick = w(modulo(place, 4) + 1)
  end function pick

  subroutine automatic(n, x, y, k)
    integer :: n, k(n), j
    real(8) :: x(n), y(n)
    do j = 1, n
      y(j) = running_sums(x(j), twenty) + running_sums(x(j), zero)
    end do
  end subroutine automatic

  real(8) function running_sums(v, m)
    integer :: m, i
    real(8) :: v, sums(0:m), letters(len_trim(word))
    sums(0) = 1; letters = v
    do i = 1, m
      sums(i) = sums(i - 1) + sin(v*i)
    end do
    running_sums = sums(modulo(int(v), m + 1)) + sum(letters)
  end function running_sums

  subroutine last_values(n, x, y, k)
    integer :: n, k(n), j, i
    real(8) :: x(n), y(n)
    do j = n, 1, -2
      if (y(j) > 1) last = x(j)
      if (y(j) > 1.5) kept(modulo(k(j), 5) + 1) = j
      do i = 1, k(j)
        last_index = i*j
      end do
      top = max(top, y(j))
    end do
  end subroutine last_values

  subroutine components(n, x, y, k)
    integer :: n, k(n), j
    real(8) :: x(n), y(n)
    do j = 1, n
      associate (c => cells(k(j)))
        if (allocated(c%own)) y(j) = sum(c%own) + c%own(3, 1) + lbound(c%own, 1) + size(c%own)
        if (associated(c%shared)) y(j) = y(j) + c%shared(1) + c%shared(size(c%shared))
        if (c%on) y(j) = y(j) + c%f + product(c%p) + abs(c%z*x(j))
      end associate
    end do
  end subroutine components

  subroutine kinds(n, x, y, k)
    integer :: n, k(n), j, i
    real(8) :: x(n), y(n)
    logical(1) :: small, flags(3)
    logical(8) :: large
    complex(8) :: z
    do j = 1, n
      small = y(j) > 0; large = .not. small .or. k(j) > 3; flags = .false.; z = cmplx(x(j), y(j), 8)
      flags(modulo(k(j), 3) + 1) = small .neqv. large
      do i = 1, k(j)
        z = z*z/(1 + abs(z)) + cells(i)%z
        if (z%re > 5) exit
      end do
      y(j) = merge(sin(z%re), z%im, large) + count(flags(:2))
    end do
  end subroutine kinds

  subroutine foreign(n, x, y, k)
    integer :: n, k(n), j, i
    real(8) :: x(n), y(n)
    real(16) :: q
    character(6) :: text
    do j = 1, n
      q = 1; text = cells(k(j))%tag
      if (y(j) > 0) write (text, "(i5)") j
      do i = 1, k(j)
        q = q*x(j) + sin(y(j)*i)
        if (q > 100) exit
        if (mod(j + i, 67) /= 0) cycle
        listed = listed + 1; list(listed) = 10*j + i
      end do
      y(j) = q + index(text, "1") + ichar(text(1:1))
    end do
  end subroutine foreign

  subroutine draws(n, x, y, k)
    integer :: n, k(n), j, i
    real(8) :: x(n), y(n), several(3)
    real :: single
    do j = 1, n
      call random_number(x(j))
      do i = 1, k(j)
        call random_number(single)
        x(j) = x(j) + single
        if (single > 0.8) exit
      end do
      if (y(j) < 0) cycle
      call random_number(several)
      y(j) = sum(several)
    end do
  end subroutine draws

  subroutine subnormals(n, x, y, k)
    integer :: n, k(n), j
    real(8) :: x(n), y(n)
    real, parameter :: below_all = 1.4e-45
    do j = 1, n
      y(j) = x(j)*1e-38 + x(j)*7e-39 + x(j)*3e-39 + below_all
      x(j) = 2d-308 + k(j)*1.3d-308 + 4.9d-324
    end do
  end subroutine subnormals

  subroutine quotients(n, x, y, k)
    integer :: n, k(n), j
    real(8) :: x(n), y(n)
    do j = 1, n
      x(j) = (j*49)/odd
      k(j) = modulo(-j*49, odd)
    end do
  end subroutine quotients

  subroutine real_sum(n, x, y, k)
    integer :: n, k(n), j
    real(8) :: x(n), y(n)
    do j = 1, n
      if (y(j) > 0) total = total + sqrt(x(j))
      grid(k(j) + 4) = grid(k(j) + 4) + y(j)
      total = total + y(j)
    end do
  end subroutine real_sum

  subroutine stop_before_division(n, x, y, k)
    integer :: n, k(n), j, share
    real(8) :: x(n), y(n), s
    do j = 1, n
      s = sin(x(j))
      if (k(j) < 100 .and. zero == 0) stop "no shares"
      share = n/zero
      y(j) = sin(s + share) + share
    end do
  end subroutine stop_before_division

  subroutine like_stops(n, x, y, k)
    integer :: n, k(n), j
    real(8) :: x(n), y(n)
    do j = 1, n
      if (j == culprit) stop j
      y(j) = sin(x(j))
      if (j == culprit - 1000) stop j
    end do
  end subroutine like_stops

  subroutine drift(p)
    type(marker), intent(inout) :: p
    real(8) :: kick
    call random_number(kick)
    if (p%id > 0) p%v = p%v + kick*tab(p%id)
    p%x = p%x + sin(p%v)
    tally(p%id) = tally(p%id) + 1
  end subroutine drift
end module features
