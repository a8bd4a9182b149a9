! Copies particles between two places, each a container or an array of structures, which is a container of one lane.
module fortlane_copies
  use, intrinsic :: iso_c_binding, only: c_f_pointer, c_null_ptr
  use, intrinsic :: iso_fortran_env, only: int8, int16, int32, int64
  implicit none
  private
  public :: copy_particles

  integer(int64), parameter :: batch = 64              ! particles whose cache misses overlap
  integer(int64), parameter :: thread_bytes = 2**20    ! the least that pays for waking a thread

  ! Its particles are those that `index` lists, or with no index those from `start` on. Both count from 0.
  type, bind(c) :: place
    integer(int64) :: address, lanes, structure_bytes, start, index
  end type place

  ! One scalar of a particle: its bytes, and the offset of its first lane in each place.
  type, bind(c) :: column
    integer(int64) :: width, from, to
  end type column

contains

  ! The columns are sorted by width. Within one container, particles may only move towards its start, in order.
  subroutine copy_particles(from, to, count, columns, column_count, threads) bind(c, name="fortlane_copy_particles")
    type(place), intent(in) :: from, to
    integer(int64), value :: count, column_count, threads
    type(column), intent(in) :: columns(column_count)
    integer(int64) :: part, parts

    parts = max(min(threads, count*sum(columns%width)/thread_bytes), 1_int64)
    if (from%address == to%address) parts = min(parts, column_count)
    !$omp parallel do num_threads(parts)
    do part = 1, parts
      if (from%address == to%address) then  ! a thread would overwrite particles that the one before has yet to read
        call copy_some(from, to, 0_int64, count, columns((part - 1)*column_count/parts + 1:part*column_count/parts))
      else
        call copy_some(from, to, (part - 1)*count/parts, part*count/parts, columns)
      end if
    end do
  end subroutine copy_particles

  subroutine copy_some(from, to, first, limit, columns)
    type(place), intent(in) :: from, to
    integer(int64), value :: first, limit
    type(column), intent(in) :: columns(:)
    integer(int64) :: sources(batch), targets(batch), done, n, width, c

    do done = first, limit - 1, batch
      n = min(batch, limit - done)
      width = 0
      do c = 1, size(columns)
        if (columns(c)%width /= width) then
          width = columns(c)%width
          call locate(from, done, n, width, sources)
          call locate(to, done, n, width, targets)
        end if
        call copy_column(columns(c), n, sources, targets)
      end do
    end do
  end subroutine copy_some

  ! Where the next `n` particles would have a column of this width at offset 0.
  subroutine locate(at, done, n, width, addresses)
    type(place), value :: at
    integer(int64), value :: done, n, width
    integer(int64), intent(out) :: addresses(n)
    integer(int64), pointer, contiguous :: index(:)
    integer(int64) :: i, structure, lane, bits

    if (at%index == 0) then
      structure = at%address + (at%start + done)/at%lanes*at%structure_bytes
      lane = mod(at%start + done, at%lanes)
      do i = 1, n
        addresses(i) = structure + lane*width
        lane = lane + 1
        if (lane == at%lanes) then
          structure = structure + at%structure_bytes
          lane = 0
        end if
      end do
      return
    end if
    call c_f_pointer(transfer(at%index + 8*done, c_null_ptr), index, [n])
    if (popcnt(at%lanes) == 1) then
      bits = iand(trailz(at%lanes), 63)
      addresses = at%address + shifta(index, bits)*at%structure_bytes + iand(index, at%lanes - 1)*width
    else
      addresses = at%address + index/at%lanes*at%structure_bytes + mod(index, at%lanes)*width
    end if
  end subroutine locate

  subroutine copy_column(this, n, sources, targets)
    type(column), value :: this
    integer(int64), value :: n
    integer(int64), intent(in) :: sources(n), targets(n)
    integer(int64), pointer :: from8, to8
    integer(int32), pointer :: from4, to4
    integer(int16), pointer :: from2, to2
    integer(int8), pointer :: from1, to1
    integer(int64) :: i, piece

    ! Any width is made of the widest pieces that divide it.
    do piece = 0, this%width - 1, 2**min(trailz(this%width), 3)
      select case (trailz(this%width))
      case (0)
        do i = 1, n
          call c_f_pointer(transfer(sources(i) + this%from + piece, c_null_ptr), from1)
          call c_f_pointer(transfer(targets(i) + this%to + piece, c_null_ptr), to1)
          to1 = from1
        end do
      case (1)
        do i = 1, n
          call c_f_pointer(transfer(sources(i) + this%from + piece, c_null_ptr), from2)
          call c_f_pointer(transfer(targets(i) + this%to + piece, c_null_ptr), to2)
          to2 = from2
        end do
      case (2)
        !GCC$ unroll 4
        do i = 1, n
          call c_f_pointer(transfer(sources(i) + this%from + piece, c_null_ptr), from4)
          call c_f_pointer(transfer(targets(i) + this%to + piece, c_null_ptr), to4)
          to4 = from4
        end do
      case default
        !GCC$ unroll 4
        do i = 1, n
          call c_f_pointer(transfer(sources(i) + this%from + piece, c_null_ptr), from8)
          call c_f_pointer(transfer(targets(i) + this%to + piece, c_null_ptr), to8)
          to8 = from8
        end do
      end select
    end do
  end subroutine copy_column
end module fortlane_copies
