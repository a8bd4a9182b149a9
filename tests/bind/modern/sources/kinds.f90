module kinds
  use, intrinsic :: iso_fortran_env, only: integer_kinds, logical_kinds, real_kinds
  implicit none
  character(*), parameter :: encoding = "DEFAULT"
  integer, parameter :: ck = selected_char_kind(encoding), lk = logical_kinds(min(3, size(logical_kinds)))
contains
  subroutine words(n, x, is_many, found)
    integer(integer_kinds(2)), intent(in) :: n
    real(real_kinds(2)), intent(inout) :: x
    logical(lk), intent(out) :: is_many
    character(kind=ck, len=*), allocatable, intent(out) :: found(:)
    allocate (found(n))
    found = "word"
    x = x/3
    is_many = n > 1
  end subroutine
end module
