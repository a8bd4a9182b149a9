! Copies particles between two places, each a container or an array of structures, which is a container of one lane.
module fortlane_copies
  use, intrinsic :: iso_c_binding, only: c_f_pointer, c_null_ptr
  use, intrinsic :: iso_fortran_env, only: int32, int64
  use fortlane_abi, only: column => fl_copy_column, place => fl_copy_place, prefetch => fl_prefetch, &
                          prefetch_rows => fl_prefetch_rows, fl_team
  implicit none
  private
  public :: copy_particles

  integer(int64), parameter :: batch = 64              ! particles whose cache misses overlap
  integer(int64), parameter :: far = 2**17             ! particles, which the caches may not hold
  integer(int64), parameter :: thread_bytes = 2**20    ! the least that pays for waking a thread

  ! What a later batch will touch: its first structure in each place, or else its part of the index of rows.
  type :: lookahead
    integer(int64) :: source = 0, structures = 0, target = 0
  end type lookahead

  interface
    subroutine copy_bytes(to, from, bytes) bind(c, name="memmove")
      import :: int64
      implicit none
      integer(int64), value :: to, from, bytes
    end subroutine copy_bytes
  end interface

contains

  ! The columns are sorted by width. Within one container, particles may only move towards its start, in order.
  subroutine copy_particles(from, to, count, columns, column_count, threads) bind(c, name="fortlane_copy_particles")
    type(place), intent(in) :: from, to
    integer(int64), value :: count, column_count, threads
    type(column), intent(in) :: columns(column_count)
    integer(int64) :: part, parts

    parts = max(min(threads, count*sum(columns%width)/thread_bytes), 1_int64)
    ! In place, threads share the columns, and all look up every particle. That pays only beyond the caches.
    if (from%address == to%address) parts = merge(min(parts, column_count), 1_int64, count > 2*far)
    parts = fl_team(parts)
    !$omp parallel do num_threads(parts)
    do part = 1, parts
      if (from%address == to%address) then  ! a thread would overwrite particles that the one before has yet to read
        call copy_some(from, to, 0_int64, count, columns((part - 1)*column_count/parts + 1:part*column_count/parts))
      else
        call copy_some(from, to, (part - 1)*count/parts, part*count/parts, columns)
      end if
    end do
  end subroutine copy_particles

  ! A batch ends with the target's structure, so that each column is written in one sweep.
  subroutine copy_some(from, to, first, limit, columns)
    type(place), value :: from, to
    integer(int64), value :: first, limit
    type(column), intent(in) :: columns(:)
    integer(int64) :: sources(batch), done, n, width, c, target, step, share
    type(lookahead) :: next
    logical :: is_run

    is_run = from%index == 0 .and. from%lanes > 1 .and. to%lanes > 1
    share = (batch - 1)/size(columns) + 1
    done = first
    do while (done < limit)
      n = min(limit - done, room(to, done))
      if (from%index == 0) n = min(n, room(from, done))
      next = lookahead()
      if (limit - first > far .and. done + 3*n <= limit) next = look_ahead(from, to, done + 2*n, n)
      width = 0
      do c = 1, size(columns)
        if (columns(c)%width /= width) then
          width = columns(c)%width
          call locate(from, done, merge(1_int64, n, is_run), width, sources)
          target = address_of(to, to%start + done, width)
          step = merge(to%structure_bytes, width, to%lanes == 1)
        end if
        if (next%structures > 0) call fetch_share(next, from, to, columns(c), (c - 1)*share, share)
        if (is_run) then
          call copy_bytes(target + columns(c)%target, sources(1) + columns(c)%source, n*width)
        else
          call copy_one(columns(c), n, sources, target + columns(c)%target, step)
        end if
      end do
      done = done + n
    end do
  end subroutine copy_some

  type(lookahead) function look_ahead(from, to, done, n) result(next)
    type(place), intent(in) :: from, to
    integer(int64), value :: done, n
    integer(int64), pointer, contiguous :: index(:)

    if (to%lanes > 1) next%target = address_of(to, to%start + done, 0_int64)
    if (from%index == 0) then
      next%source = address_of(from, from%start + done, 0_int64)
      next%structures = merge(n, 1_int64, from%lanes == 1)
    else if (from%lanes == 1) then
      next%source = from%index + 8*done
      next%structures = n
    else
      call c_f_pointer(transfer(from%index + 8*done, c_null_ptr), index, [n])
      next%source = address_of(from, index(1) + from%lanes, 0_int64)
      ! With few particles from each structure, most cache lines would be fetched in vain.
      if (index(n) - index(1) < 16*n) next%structures = (index(n) + 1)/from%lanes - index(1)/from%lanes
    end if
  end function look_ahead

  ! The processor does not foresee these jumps. Each column fetches its own lanes, or else its share of the rows.
  subroutine fetch_share(next, from, to, this, before, share)
    type(lookahead), intent(in) :: next
    type(place), intent(in) :: from, to
    type(column), intent(in) :: this
    integer(int64), value :: before, share
    integer(int64) :: i, rows

    rows = min(share, next%structures - before)
    if (from%lanes > 1) then
      do i = 0, next%structures - 1
        call prefetch(next%source + i*from%structure_bytes + this%source, from%lanes*this%width)
      end do
    else if (rows > 0 .and. from%index /= 0) then
      call prefetch_rows(from%address, from%structure_bytes, next%source + 8*before, rows)
    else if (rows > 0) then
      call prefetch(next%source + before*from%structure_bytes, rows*from%structure_bytes)
    end if
    if (next%target /= 0) call prefetch(next%target + this%target, to%lanes*this%width)
  end subroutine fetch_share

  ! Returns how many particles after those done are evenly spaced, up to a batch.
  pure integer(int64) function room(at, done)
    type(place), intent(in) :: at
    integer(int64), intent(in) :: done

    room = merge(batch, min(batch, at%lanes - mod(at%start + done, at%lanes)), at%lanes == 1)
  end function room

  ! Returns where a particle would have a column of this width at offset 0.
  elemental integer(int64) function address_of(at, particle, width)
    type(place), intent(in) :: at
    integer(int64), intent(in) :: particle, width

    address_of = at%address + particle/at%lanes*at%structure_bytes + mod(particle, at%lanes)*width
  end function address_of

  subroutine locate(at, done, n, width, addresses)
    type(place), value :: at
    integer(int64), value :: done, n, width
    integer(int64), intent(out) :: addresses(n)
    integer(int64), pointer, contiguous :: index(:)
    integer(int64) :: i, bits, first, jump

    if (at%index == 0) then
      first = address_of(at, at%start + done, width)
      jump = merge(at%structure_bytes, width, at%lanes == 1)
      do i = 1, n
        addresses(i) = first + (i - 1)*jump
      end do
      return
    end if
    call c_f_pointer(transfer(at%index + 8*done, c_null_ptr), index, [n])
    bits = iand(trailz(at%lanes), 63)
    jump = at%structure_bytes - at%lanes*width
    if (popcnt(at%lanes) == 1) then  ! a division would take longer than the copy
      do i = 1, n
        addresses(i) = at%address + index(i)*width + shifta(index(i), bits)*jump
      end do
    else
      addresses = address_of(at, index, width)
    end if
  end subroutine locate

  subroutine copy_one(this, n, sources, target, step)
    type(column), value :: this
    integer(int64), value :: n, target, step
    integer(int64), intent(in) :: sources(n)
    integer(int64) :: i, paired

    select case (this%width)
    case (8)
      paired = merge(n - mod(n, 2_int64), 0_int64, step == 8)
      !GCC$ unroll 4
      do i = 1, paired, 2
        call copy_pair(sources(i) + this%source, sources(i + 1) + this%source, target + 8*(i - 1))
      end do
      !GCC$ unroll 4
      do i = paired + 1, n
        call copy_8(sources(i) + this%source, target + (i - 1)*step)
      end do
    case (4)
      !GCC$ unroll 4
      do i = 1, n
        call copy_4(sources(i) + this%source, target + (i - 1)*step)
      end do
    case default
      do i = 1, n
        call copy_bytes(target + (i - 1)*step, sources(i) + this%source, this%width)
      end do
    end select
  end subroutine copy_one

  ! Copies two 8-byte values with one store.
  subroutine copy_pair(one, other, to)
    integer(int64), value :: one, other, to
    integer(int64), pointer :: first, second
    integer(int64), pointer, contiguous :: targets(:)
    integer(int64) :: held

    call c_f_pointer(transfer(one, c_null_ptr), first)
    call c_f_pointer(transfer(other, c_null_ptr), second)
    call c_f_pointer(transfer(to, c_null_ptr), targets, [2])
    held = second
    targets(1) = first
    targets(2) = held
  end subroutine copy_pair

  subroutine copy_8(from, to)
    integer(int64), value :: from, to
    integer(int64), pointer :: source, target

    call c_f_pointer(transfer(from, c_null_ptr), source)
    call c_f_pointer(transfer(to, c_null_ptr), target)
    target = source
  end subroutine copy_8

  subroutine copy_4(from, to)
    integer(int64), value :: from, to
    integer(int32), pointer :: source, target

    call c_f_pointer(transfer(from, c_null_ptr), source)
    call c_f_pointer(transfer(to, c_null_ptr), target)
    target = source
  end subroutine copy_4
end module fortlane_copies
