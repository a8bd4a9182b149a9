! One loop for each way in which lanes are made faster. Every one takes (n, x, y, k).
module faster
  implicit none
  integer, parameter :: side = 72, entries = 37
  real(8), allocatable :: field(:,:,:), charge(:,:,:), short(:)
  real(8) :: edges(entries), period = 0.75d0, held, total, top
  integer :: divisor = 7, steps = 9, known = entries, events
  type marker
    real(8) :: x(3), v
    integer :: id
  end type marker
contains

  subroutine prepare()
    integer :: i
    if (.not. allocated(field)) allocate (field(0:side, 0:side, 0:side), charge(0:side, 0:side, 0:side), short(3:40))
    field = reshape([(mod(i*7919_8, 1013_8)/1013d0, i = 1, size(field))], shape(field))
    charge = 0
    short = [(1d0/i, i = 3, 40)]
    edges = [(0.006d0*i*i, i = 1, entries)]
    held = -1; total = 0; top = -9; events = 0
  end subroutine prepare

  subroutine rounding(n, x, y, k)
    integer :: n, k(n), j
    real(8) :: x(n), y(n)
    do j = 1, n
      y(j) = anint(x(j))
      x(j) = anint(real(x(j), 4))
    end do
  end subroutine rounding

  subroutine wrapping(n, x, y, k)
    integer :: n, k(n), j
    real(8) :: x(n), y(n)
    do j = 1, n
      y(j) = mod(x(j), period)
      x(j) = modulo(x(j), period)
    end do
  end subroutine wrapping

  subroutine dividing(n, x, y, k)
    integer :: n, k(n), j
    real(8) :: x(n), y(n)
    do j = 1, n
      x(j) = k(j)/divisor
      y(j) = mod(k(j), divisor)
      k(j) = modulo(k(j), divisor)
    end do
  end subroutine dividing

  subroutine rotating(n, x, y, k)
    integer :: n, k(n), j
    real(8) :: x(n), y(n)
    complex(8) :: z, w
    do j = 1, n
      z = cmplx(x(j), y(j), 8)
      w = conjg(z)*y(j) + x(j)
      if (k(j) > 0) w = (w - z**2)/cmplx(y(j), k(j), 8)
      if (k(j) < -1) w = -w/period
      x(j) = real(w)
      y(j) = aimag(w)
    end do
  end subroutine rotating

  subroutine searching(n, x, y, k)
    integer :: n, k(n), j, i
    real(8) :: x(n), y(n)
    do j = 1, n
      do i = 2, known
        if (x(j) >= edges(i - 1) .and. x(j) < edges(i)) then
          y(j) = edges(i) - x(j)
          exit
        end if
      end do
      k(j) = i
      i = 1
      do while (i < entries .and. edges(i) < y(j))
        i = i + 1
      end do
      x(j) = i
    end do
  end subroutine searching

  ! Few lanes go on for long, and some of those take a costly branch.
  subroutine lingering(n, x, y, k)
    integer :: n, k(n), j, i
    real(8) :: x(n), y(n), u(2), s
    do j = 1, n
      if (k(j) < -2) cycle
      u = [x(j), y(j)]
      do i = 1, 3*k(j)**2
        s = sqrt(u(1)**2 + u(2)**2 + 1)
        u = [u(2)/s + 0.1d0*i/(s + 2), u(1)/(s + 1) - j/(s + n)]
        if (u(1) > 1.2d0) then
          s = (1 + s/(2 + s/(3 + s/(4 + s/(5 + s/(6 + s))))))/(1 + sqrt(s + sqrt(s + sqrt(s + sqrt(s)))))
          s = (1 + s/(2 + s/(3 + s/(4 + s/(5 + s/(6 + s))))))/(1 + sqrt(s + sqrt(s + sqrt(s + sqrt(s)))))
          u(2) = s
          total = total + s
          events = events + 1
        end if
        if (u(1) > 9) exit
      end do
      x(j) = u(1); y(j) = u(2); k(j) = i
      if (x(j) > top) top = x(j)
    end do
  end subroutine lingering

  ! `short` has elements for only some of the iterations.
  subroutine reaching(n, x, y, k)
    integer :: n, k(n), j
    real(8) :: x(n), y(n)
    do j = n, 1, -1
      if (k(j) < 0) cycle
      if (j > 4 .and. j <= 21) y(j) = short(2*j - 2)
      if (j > 1) y(j) = y(j) + x(j - 1)
      held = y(j)
    end do
  end subroutine reaching

  subroutine root_of(x, root, ierr)
    real(8) :: x, root
    integer :: ierr
    ierr = 1
    if (x < 0) return
    root = sqrt(x)
    ierr = 0
  end subroutine root_of

  ! `root` is set wherever it is read, and the inner loop has two trips wherever it starts.
  subroutine flagging(n, x, y, k)
    integer :: n, k(n), j, i, ierr
    real(8) :: x(n), y(n), root
    do j = 1, n
      call root_of(y(j), root, ierr)
      if (ierr /= 0) cycle
      do i = k(j) + 4, k(j) + 5
        x(j) = x(j) + root*edges(i)
      end do
      k(j) = i
    end do
  end subroutine flagging

  subroutine step(x, v)
    real(8) :: x(3), v, e
    integer :: c(3), i
    do i = 1, steps
      c = int(x)
      e = sum(field(c(1):c(1) + 1, c(2):c(2) + 1, c(3):c(3) + 1))
      v = v + 0.1d0*(e - 4)
      x = modulo(x + 0.2d0*v, dble(side))
    end do
    c = int(x)
    charge(c(1), c(2), c(3)) = charge(c(1), c(2), c(3)) + 1
  end subroutine step

  subroutine wandering(n, x, y, k)
    integer :: n, k(n), j
    real(8) :: x(n), y(n), place(3)
    do j = 2, n, 3
      if (k(j) < -2) cycle
      if (k(j) == 3 .and. x(j) < 0.1d0) held = x(j)
      place = modulo([9*x(j), 917*x(j), 31*y(j)], dble(side))
      call step(place, y(j))
      x(j) = place(1) + j
    end do
  end subroutine wandering

  subroutine wander(p)
    type(marker) :: p
    real(8) :: kick
    if (p%id < 0) return
    call random_number(kick)
    p%v = p%v + kick
    call step(p%x, p%v)
  end subroutine wander
end module faster
