module plasma
  implicit none
  private
  public :: marker, markers, rho, history, level, label, tank, store
  public :: push, push_all, weigh_all, weigh, deposit, normalise, spread_out, smooth, tick, ticks, hidden_total
  public :: collide, step, rate, profile_of, blend, relax, dump, chatter, exchange, sync_step, legacy_scale, scale_all
  public :: fill_store, store_total, fail_late, shake, visit_all, visit, single_sum, follow

  type :: marker
    real(8) :: x(3), w
    integer :: id
    logical :: alive
  end type
  type :: store
    private
    real(8), allocatable :: cells(:)
  end type
  type :: link
  contains
    procedure, nopass :: send => post
  end type
  interface swap
    module procedure exchange
  end interface
  type(marker), allocatable :: markers(:)
  type(store) :: tank
  real(8) :: rho(16) = 0, level = 0
  real(8), allocatable :: history(:)
  real(8), allocatable :: secret(:)
  character(len=8) :: label = ''
contains
  subroutine push(p, dt)
    type(marker), intent(inout) :: p
    real(8), intent(in) :: dt
    p%x(1) = p%x(1) + dt*p%x(2)
    p%x(2) = p%x(2) - dt*p%x(1)
  end subroutine
  subroutine push_all(n, p, dt)
    integer, intent(in) :: n
    type(marker), intent(inout) :: p(n)
    real(8), intent(in) :: dt
    integer :: i
    do i = 1, n
      call push(p(i), dt)
    end do
  end subroutine
  real(8) function weigh_all(p)
    type(marker), intent(in) :: p(:)
    weigh_all = sum(p%w)
  end function
  subroutine weigh(p)
    type(marker), intent(in) :: p
    rho(mod(p%id, 16) + 1) = rho(mod(p%id, 16) + 1) + p%w
  end subroutine
  subroutine follow(p)
    type(marker), intent(inout) :: p
    p%w = p%w + markers(1)%w
  end subroutine
  subroutine fail_late(p)
    type(marker), intent(inout) :: p(:)
    p%w = 7
    stop 'late'
  end subroutine
  subroutine visit_all(p)
    type(marker), intent(inout) :: p(:)
    p%w = 3
    call visit()
  end subroutine
  subroutine visit()
  end subroutine

  ! It changes every sort of state: private data, allocation status, COMMON, a saved local and the generator.
  subroutine deposit(n, cell, w, noise)
    integer, intent(in) :: n, cell(n)
    real(8), intent(in) :: w(n)
    real(8), intent(out) :: noise
    integer :: i, visits
    common /counts/ visits
    visits = visits + 1
    call tick()
    if (.not. allocated(secret)) allocate (secret(16), source=0d0)
    if (allocated(history)) deallocate (history)
    allocate (history(0:visits))
    history(0) = 1
    call random_number(noise)
    write (label, '(i0)') visits
    do i = 1, n
      secret(cell(i)) = secret(cell(i)) + w(i)
    end do
  end subroutine
  subroutine tick(seen)
    integer, intent(out), optional :: seen
    integer, save :: calls = 0
    if (present(seen)) then
      seen = calls
    else
      calls = calls + 1
    end if
  end subroutine
  integer function ticks()
    call tick(ticks)
  end function
  real(8) function hidden_total()
    hidden_total = -1
    if (allocated(secret)) hidden_total = sum(secret)
  end function
  subroutine normalise(n, w, total)
    integer, intent(in) :: n
    real(8), intent(inout) :: w(n)
    real(8), intent(out) :: total
    integer :: i
    total = 0
    do i = 1, n
      total = total + w(i)
    end do
    w = w/total
  end subroutine
  real function single_sum(n, w)
    integer, intent(in) :: n
    real, intent(in) :: w(n)
    real :: total
    integer :: i
    total = 0
    do i = 1, n
      total = total + w(i)
    end do
    single_sum = total
  end function
  subroutine spread_out(n, place, v, a)
    integer, intent(in) :: n, place(n)
    real(8), intent(in) :: v(n)
    real(8), intent(inout) :: a(n)
    integer :: i
    do i = 1, n
      a(place(i)) = v(i)
    end do
  end subroutine
  subroutine smooth(n, v)
    integer, intent(in) :: n
    real(8), intent(inout) :: v(n)
    real(8) :: last
    integer :: i
    last = 0
    do i = 1, n
      if (v(i) > 0) last = v(i)
      v(i) = last
    end do
  end subroutine
  subroutine relax(n, shift, a)
    integer, intent(in) :: n, shift
    real(8), intent(inout) :: a(*)
    integer :: i
    do i = 1, n
      a(i + shift) = 0.5d0*a(i) + 1
    end do
  end subroutine
  subroutine shake(n, v)
    integer, intent(in) :: n
    real(8), intent(inout) :: v(n)
    real(8) :: u
    integer :: i
    do i = 1, n
      call random_number(u)
      v(i) = v(i) + u
    end do
  end subroutine

  subroutine collide(v, nu, energy, note, extra)
    real(8), intent(inout) :: v(:, :)
    real(8), intent(in) :: nu
    real(8), intent(out) :: energy
    character(*), intent(in) :: note
    integer, intent(in), optional :: extra
    v = v*(1 - nu)
    energy = sum(v**2)
  end subroutine
  subroutine step(v)
    real(8), intent(inout) :: v(:, :)
    call collide(v(1::2, :), 0.25d0, level, 'odd rows')
  end subroutine
  elemental real(8) function rate(t)
    real(8), intent(in) :: t
    rate = 2*t
  end function
  function profile_of(n, p) result(f)
    integer, intent(in) :: n
    type(marker), intent(in) :: p
    real(8) :: f(n)
    f = p%w
  end function
  real(8) function blend(t)
    real(8), intent(in) :: t(3)
    blend = sum(rate(t)) + sum(profile_of(2, marker(0d0, 5d0, 1, .true.)))
  end function
  subroutine legacy_scale(n, a)
    integer :: n
    real(8) :: a(*)
    a(1:n) = 2*a(1:n)
  end subroutine
  subroutine scale_all(n, a)
    integer, intent(in) :: n
    real(8), intent(inout) :: a(n)
    call legacy_scale(n, a)
  end subroutine
  subroutine fill_store(value)
    real(8), intent(in) :: value
    tank%cells = [1d0, rate(value)]
  end subroutine
  real(8) function store_total()
    store_total = -1
    if (allocated(tank%cells)) store_total = sum(tank%cells)
  end function

  subroutine dump(path)
    character(*), intent(in) :: path
    integer :: unit
    open (newunit=unit, file=path)
    write (unit, *) level
    close (unit)
  end subroutine
  subroutine chatter()
    print *, 'level', level
    level = level + 1
  end subroutine
  subroutine post()
    call swap()
  end subroutine
  subroutine exchange()
    integer :: code
    if (level > 1d9) call unlink("absent", code)
  end subroutine
  subroutine sync_step()
    type(link) :: wire
    call wire%send()
  end subroutine
end module
