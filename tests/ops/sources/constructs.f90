! One routine for each construct. All take (n, x, y, id), and loop over j.
module state
  implicit none
  private
  public :: prepare, snapshot, hidden_gain, species, tile, shape_type, box, level, scratch, wide, pointed, spot
  type tile
    real(8), allocatable :: f(:,:)
    real(8) :: charge = 2
  end type
  type species_type
    type(tile), allocatable :: tiles(:)
    real(8), pointer :: weights(:) => null()
    real(8) :: energy = 0
  end type
  type shape_type
    real(8) :: width = 1.5d0
    real(8), private :: depth = 0.25d0
  contains
    procedure :: volume
  end type
  type spot
    real(8) :: at(2) = [1, 2]
    integer :: hits = 0
  end type
  type(species_type) :: species(2)
  type(shape_type) :: box
  real(8) :: secret = 1.25d0
  real(8), allocatable :: scratch(:)
  real(8) :: wide(2000)
  real(8), pointer :: pointed(:)
  integer :: level = 2
contains
  subroutine prepare()
    integer :: i, k
    if (.not. allocated(scratch)) then
      allocate (scratch(-2:9), pointed(0:9))
      do i = 1, 2
        allocate (species(i)%tiles(3), species(i)%weights(0:8))
        do k = 1, 3
          allocate (species(i)%tiles(k)%f(2, -1:8))
          species(i)%tiles(k)%f = reshape([(0.1d0*k*level + i + level, level = 1, 20)], [2, 10])
        end do
      end do
    end if
    do i = 1, 2
      species(i)%weights = [(k + 0.5d0*i, k = 0, 8)]
      species(i)%energy = 0
    end do
    scratch = -1
    wide = -1
    pointed = 1
  end subroutine
  function snapshot()
    real(8) :: snapshot(2033)
    snapshot = [scratch, wide, pointed, species(2)%weights, species%energy]
  end function
  real(8) function hidden_gain(x)
    real(8) :: x
    hidden_gain = secret*x
  end function
  real(8) function volume(self, height)
    class(shape_type), intent(in) :: self
    real(8), intent(in) :: height
    volume = self%width*self%depth*height
  end function
end module

module algebra
  implicit none
  type vec
    real(8) :: a, b
  end type
  type(vec), parameter :: unit = vec(1d0, 0.5d0)
  interface operator(+)
    module procedure add
  end interface
  interface twice
    module procedure twice_real, twice_integer
  end interface
contains
  type(vec) function add(p, q)
    type(vec), intent(in) :: p, q
    add = vec(p%a + q%a, p%b + q%b)
  end function
  elemental real(8) function twice_real(x)
    real(8), intent(in) :: x
    twice_real = 2*x + 0.1d0
  end function
  elemental integer function twice_integer(i)
    integer, intent(in) :: i
    twice_integer = 2*i + 1
  end function
  elemental subroutine swap(a, b)
    real(8), intent(inout) :: a, b
    real(8) :: t
    t = a; a = b; b = t
  end subroutine
  real(8) function scaled(x, by, shift)
    real(8), intent(in) :: x
    real(8), intent(in), optional :: by, shift(:)
    logical :: shifted
    shifted = present(shift)
    scaled = x
    if (present(by)) scaled = scaled*by
    if (shifted) scaled = scaled + sum(shift)
  end function
  real(8) function applied(f, x)
    real(8), external :: f
    real(8) :: x
    applied = f(f(x))
  end function
  real(8) function half(x)
    real(8) :: x
    half = x/2 + 1
  end function
  real(8) function power(x, m)
    real(8), intent(in) :: x
    integer, intent(in) :: m
    power = x**m
  end function
  real(8) function polynomial(x, m)
    real(8), intent(in) :: x
    integer, intent(in) :: m
    real(8) :: terms(0:m)
    real(8), save :: last
    real(8) :: table(3)
    integer :: i
    data table /1.5d0, 2*0.25d0/
    terms(0) = 1
    do i = 1, m
      terms(i) = terms(i - 1)*x
    end do
    last = sum(terms)
    polynomial = last*table(1 + mod(m, 3))
  end function
  subroutine turn(column, rows)
    integer :: rows
    real(8) :: column(rows)
    column(1:rows) = column(rows:1:-1) + 1
  end subroutine
end module

module loops
  use state
  use algebra
  implicit none
contains
  subroutine associated_names(n, x, y, id)
    integer :: n, id(n), j
    real(8) :: x(n), y(n)
    associate (gain => species(level)%tiles(1)%charge, field => species(1)%tiles(2)%f)
      do j = 1, n
        associate (here => y(j), cell => int(x(j)))
          block
            real(8) :: both(2)
            both = field(:, cell)*gain
            here = here + both(1) - both(2)
          end block
        end associate
      end do
    end associate
  end subroutine

  subroutine internal_procedures(n, x, y, id)
    integer :: n, id(n), j
    real(8) :: x(n), y(n), t, line, u
    line(u) = 2*u + t
    do j = 1, n
      call start()
      y(j) = line(x(j)) + doubled()
    end do
  contains
    subroutine start()
      t = x(j) + id(j)
    end subroutine
    real(8) function doubled()
      doubled = 2*t
    end function
  end subroutine

  subroutine generics(n, x, y, id)
    integer :: n, id(n), j
    real(8) :: x(n), y(n), p(2), q(2)
    type(vec) :: v
    do j = 1, n
      p = twice([x(j), y(j)])
      q = 1
      call swap(p, q)
      v = vec(q(1), q(2)) + unit
      y(j) = v%a*v%b + twice(id(j)) + scaled(x(j)) + scaled(x(j), shift=p) + scaled(y(j), 3d0) + applied(half, x(j))
    end do
  end subroutine

  subroutine concurrent(n, x, y, id)
    integer :: n, id(n), j, k
    real(8) :: x(n), y(n), table(3, n)
    table = 0
    do concurrent (k = 1:3, j = 1:n, id(j) /= k)
      table(k, j) = x(j)*k
    end do
    y = sum(table, 1)
  end subroutine

  subroutine private_data(n, x, y, id)
    integer :: n, id(n), j
    real(8) :: x(n), y(n)
    do j = 1, n
      y(j) = hidden_gain(x(j)) + box%volume(y(j))
    end do
  end subroutine

  subroutine nested_members(n, x, y, id)
    integer :: n, id(n), j, cell
    real(8) :: x(n), y(n)
    do j = 1, n
      cell = int(x(j))
      y(j) = species(level)%tiles(3)%f(2, cell - 1) + species(1)%tiles(1 + modulo(id(j), 3))%f(1, cell)
      species(level)%weights(cell) = species(level)%weights(cell) + y(j)
      species(level)%energy = species(level)%energy + y(j)**2
    end do
  end subroutine

  subroutine large_scratch(n, x, y, id)
    integer :: n, id(n), j, k
    real(8) :: x(n), y(n)
    do j = 1, n
      if (id(j) < 0) cycle
      do k = 1, 4*level
        scratch(k) = x(j)*k
        wide(k + 1) = y(j)
      end do
      do k = 2, 4*level
        y(j) = y(j) + scratch(k - 1)*wide(k)
      end do
    end do
  end subroutine

  subroutine padded_stencil(n, x, y, id)
    integer :: n, id(n), j, k
    real(8) :: x(n), y(n), g(-2:2), h(-2:2), t
    logical :: extra
    g = 0.125d0
    extra = level > 1
    do j = 1, n
      g(-1:1) = [x(j), 1d0, y(j)]
      h = 0
      h(modulo(id(j), 3) - 1) = x(j)
      if (extra) t = x(j)**2
      do k = -2, level
        y(j) = y(j) + g(k)*h(-k)
      end do
      if (extra) y(j) = y(j) + t
    end do
  end subroutine

  subroutine powers(n, x, y, id)
    integer :: n, id(n), j, m
    real(8) :: x(n), y(n)
    do j = 1, n
      y(j) = power(x(j), 5) + power(y(j), 6) + x(j)**0.5d0 + y(j)**5 + (x(j) + 1)**-2
      do m = 5, 6
        y(j) = y(j) - x(j)**m
      end do
    end do
  end subroutine

  subroutine complex_numbers(n, x, y, id)
    integer :: n, id(n), j
    real(8) :: x(n), y(n)
    complex(8) :: z, w(n)
    w = cmplx(x, y, 8)
    do j = 1, n
      z = w(j)*w(j)*(0.3d0, -1.1d0)
      w(j) = z/conjg(w(j)) + exp(z/100)
      x(j) = abs(z) + z%im
    end do
    y = real(w) - aimag(w)
  end subroutine

  subroutine callee_storage(n, x, y, id)
    integer :: n, id(n), j
    real(8) :: x(n), y(n)
    type(spot) :: fresh
    do j = 1, n
      fresh = spot()
      y(j) = polynomial(x(j), level + 2) + fresh%at(2) + norm2([x(j), y(j)]) + maxloc([x(j), y(j), 3d0], 1)
    end do
  end subroutine

  subroutine columns(n, x, y, id)
    integer :: n, id(n), j
    real(8) :: x(n), y(n), part(level + 1, n), flat((level + 1)*n)
    part = spread(x, 1, level + 1)
    part(1, :) = y
    flat = reshape(part, shape(flat))
    do j = 1, n
      call turn(part(1, j), level + 1)
      call turn(flat((level + 1)*(j - 1) + 1), level + 1)
    end do
    y = part(level + 1, :) + flat(::level + 1)
  end subroutine

  subroutine searches(n, x, y, id)
    integer :: n, id(n), j, k, cell
    real(8) :: x(n), y(n), t
    real(8), parameter :: edges(7) = [0.5d0, 1d0, 2d0, 3d0, 5d0, 6d0, 7.5d0]
    do j = 1, n
      do k = 1, 5 + level
        if (x(j) < edges(k)) exit
      end do
      cell = k
      do k = cell, 7
        if (edges(k) > 4 + y(j)) goto 10
      end do
      id(j) = -1
10    t = x(j) + 1
      do while (abs(t*t - x(j) - 1) > 1d-9)
        t = (t + (x(j) + 1)/t)/2
      end do
      if (id(j) > 0 .and. id(j) <= 7) t = t + merge(edges(id(j)), 0d0, y(j) > 0)
      y(j) = t + k + 10*cell
    end do
  end subroutine

  subroutine red_black(n, x, y, id)
    integer :: n, id(n), j
    real(8) :: x(n), y(n)
    do j = 2, n - 1, 2
      y(j) = (y(j - 1) + y(j + 1))/2
    end do
    do j = 2, n
      x(j) = x(j) - x(1)
    end do
    do j = 1, n/2
      x(j) = x(n + 1 - j)
    end do
  end subroutine

  subroutine scatter_by_pointer(n, x, y, id)
    integer :: n, id(n), j, nodes(2)
    real(8) :: x(n), y(n), low
    low = 99
    do j = 1, n
      nodes = [int(x(j)), 9]
      pointed(nodes) = pointed(nodes) + [y(j), x(j)]
      if (y(j) < low) low = y(j)
    end do
    x(1) = low
  end subroutine

  pure subroutine pure_routine(n, x, y, id)
    integer, intent(in) :: n
    integer, intent(inout) :: id(n)
    real(8), intent(inout) :: x(n), y(n)
    integer :: j, size, lbound
    size = 2; lbound = 3
    do j = 1, n; y(j) = x(j)*size + lbound; end do
  end subroutine

  subroutine row_sums(n, x, y, id)
    integer :: n, id(n), i, j
    real(8) :: x(n), y(n), table(70, n), total, last
    do j = 1, n
      total = 0; last = 0
      do i = 1, 70 - max(id(j), 0)
        last = x(j)/i
        table(i, j) = last
        total = total + last
      end do
      y(j) = total + table(3, j) + last + i
    end do
  end subroutine

  subroutine local_pointers(n, x, y, id)
    integer :: n, id(n), j
    real(8) :: x(n), y(n)
    type(spot), target :: spots(n)
    type(spot), pointer :: this => null()
    real(8), pointer :: pair(:)
    do j = 1, n
      this => spots(j)
      if (id(j) > 2) then
        pair => this%at(2:1:-1)
        pair(1) = x(j) + allocating(y(j), level + 1)
      end if
      this%hits = id(j)
    end do
    y = spots%at(2) + spots%hits
  end subroutine

  real(8) function allocating(x, m)
    real(8), intent(in) :: x
    integer, intent(in) :: m
    real(8), allocatable :: work(:)
    integer :: i
    allocate (work(0:m))
    work = [(x*i, i = 0, m)]
    allocating = work(m) + sum(work)
    if (allocated(work)) deallocate (work)
  end function

  subroutine strings(n, x, y, id)
    integer :: n, id(n), j
    real(8) :: x(n), y(n)
    character(len=:), allocatable :: scheme
    character(len=12) :: text
    scheme = 'boris'
    do j = 1, n
      write (text, '(i0)') id(j)
      select case (scheme)
      case ('boris')
        y(j) = len_trim(text) + x(j)
      case default
        write (*, '(a)', advance='no') 'no scheme '//trim(scheme)
        flush (6)
        error stop
      end select
    end do
  end subroutine

  subroutine diagnostics(n, x, y, id)
    integer :: n, id(n), j
    real(8) :: x(n), y(n), d(3)
    d = [0d0, -9d0, 2d0]
    do j = 1, n
      d(1) = d(1) + x(j)*d(3)
      d(2) = max(d(2), y(j))
    end do
    x(1) = d(1)
    y(1) = d(2)
  end subroutine

  subroutine lists_by_direction(n, x, y, id)
    integer :: n, id(n), j, side, counts(2), lists(n, 2)
    real(8) :: x(n), y(n)
    counts = 0
    lists = 0
    do j = 1, n
      side = merge(1, 2, y(j) < 0)
      if (x(j) < 4) cycle
      counts(side) = counts(side) + 1
      lists(counts(side), side) = j
    end do
    id = lists(:, 1) - 3*lists(:, 2) + counts(1)
  end subroutine

  subroutine column_sums(n, x, y, id)
    integer :: n, id(n), i, j
    real(8) :: x(n), y(n)
    do j = 1, n
      do i = 2000, 1, -7
        if (id(j) /= mod(i, 5)) wide(i) = wide(i) + x(j)/i
      end do
    end do
  end subroutine
end module
