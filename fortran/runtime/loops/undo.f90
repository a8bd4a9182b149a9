! The copy of all that a wave of iterations may write, from which a side exit restores it.
module fortlane_undo
  use, intrinsic :: iso_c_binding, only: c_int, c_int8_t, c_intptr_t, c_loc, c_size_t
  use fortlane_abi, only: max_rank
  use fortlane_views, only: i8, fl_view
  implicit none
  private
  public :: undo_log, describe, transfer_part

  integer(i8), parameter :: short_run = 256  ! bytes; a longer run with gaps is as quick to copy as several such

  ! Runs of `length` bytes. Their starts lie on a grid with these counts and strides.
  type :: section
    integer(c_intptr_t) :: address
    integer(i8) :: length, rank = 0, counts(max_rank), strides(max_rank)
  end type section

  type :: undo_log
    type(section), allocatable :: sections(:)
    integer(i8) :: bytes = 0
    logical :: fits = .true.  ! whether every section lies within its array
    integer(c_int8_t), allocatable :: saved(:)
  end type undo_log

  interface
    subroutine copy_memory(destination, source, bytes) bind(c, name="memcpy")
      import :: c_intptr_t, c_size_t
      implicit none
      integer(c_intptr_t), value :: destination, source
      integer(c_size_t), value :: bytes
    end subroutine copy_memory

    integer(c_int) function compare_memory(a, b, bytes) bind(c, name="memcmp")
      import :: c_int, c_intptr_t, c_size_t
      implicit none
      integer(c_intptr_t), value :: a, b
      integer(c_size_t), value :: bytes
    end function compare_memory
  end interface

contains

  ! Reads the sections from a loop's words. Each has its view, its rank, and three numbers for each dimension: the first
  ! and the last offset, and the array's extent. One of rank 0 is the whole variable.
  pure subroutine describe(log, words, views)
    type(undo_log), intent(inout) :: log
    integer(i8), intent(in) :: words(:)
    type(fl_view), intent(in) :: views(:)
    integer(i8) :: box(3, max_rank), at, rank, n

    if (.not. allocated(log%sections)) allocate (log%sections(size(words)/2))
    log%sections%length = 0
    log%bytes = 0
    log%fits = .true.
    at = 1
    do n = 1, size(log%sections)
      if (at > size(words)) exit
      associate (view => views(words(at)), made => log%sections(n))
        rank = max(words(at + 1), 1_i8)
        box(:, 1) = [0_i8, view%count - 1, view%count]
        if (words(at + 1) > 0) box(:, :rank) = reshape(words(at + 2:at + 1 + 3*rank), [3_i8, rank])
        if (view%exists .and. all(box(1, :rank) <= box(2, :rank))) then
          log%fits = log%fits .and. all(box(1, :rank) >= 0 .and. box(2, :rank) < box(3, :rank))
          made = section_of(view, box(:, :rank))
          log%bytes = log%bytes + bytes_of(made)
        end if
      end associate
      at = at + 2 + 3*words(at + 1)
    end do
  end subroutine describe

  pure type(section) function section_of(view, box) result(made)
    type(fl_view), intent(in) :: view
    integer(i8), intent(in) :: box(:, :)
    integer(i8) :: stride, count
    integer :: d

    made%address = transfer(view%address, made%address)
    made%length = view%bytes
    stride = view%bytes
    do d = 1, size(box, 2)
      made%address = made%address + box(1, d)*stride
      count = box(2, d) - box(1, d) + 1
      if (made%rank == 0 .and. stride - made%length < max(short_run, made%length)) then
        made%length = made%length + (count - 1)*stride
      else if (count > 1) then
        made%rank = made%rank + 1
        made%counts(made%rank) = count
        made%strides(made%rank) = stride
      end if
      if (d < size(box, 2)) stride = stride*box(3, d)
    end do
  end function section_of

  pure integer(i8) function bytes_of(part)
    type(section), intent(in) :: part

    bytes_of = 0
    if (part%length > 0) bytes_of = part%length*product(part%counts(:part%rank))
  end function bytes_of

  ! Saves or restores one of `parts` equal shares of each section. Memory that has not changed is not written.
  subroutine transfer_part(log, part, parts, is_restoring)
    type(undo_log), intent(inout), target :: log
    integer, intent(in) :: part, parts
    logical, intent(in) :: is_restoring
    integer(c_intptr_t) :: copy, original
    integer(i8) :: done, finish, run, bytes, d
    integer :: n

    copy = transfer(c_loc(log%saved), copy)
    do n = 1, size(log%sections)
      associate (one => log%sections(n))
        done = bytes_of(one)*part/parts
        finish = bytes_of(one)*(part + 1)/parts
        do while (done < finish)
          run = done/one%length
          original = one%address + (done - run*one%length)
          bytes = min(finish, (run + 1)*one%length) - done
          do d = 1, one%rank
            original = original + mod(run, one%counts(d))*one%strides(d)
            run = run/one%counts(d)
          end do
          if (.not. is_restoring) then
            call copy_memory(copy + done, original, bytes)
          else if (compare_memory(original, copy + done, bytes) /= 0) then
            call copy_memory(original, copy + done, bytes)
          end if
          done = done + bytes
        end do
        copy = copy + bytes_of(one)
      end associate
    end do
  end subroutine transfer_part
end module fortlane_undo
