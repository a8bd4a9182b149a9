! The Fletcher checksum of an HDF5 chunk, with HDF5's bits. HDF5's own takes longer than the write.
module fortlane_checksums
  use, intrinsic :: iso_fortran_env, only: int8, int16, int32, int64
  implicit none
  private
  public :: fletcher32

  integer(int64), parameter :: modulus = 65535
  integer(int64), parameter :: lanes = 16, steps = 128  ! a block of words, whose sums fit 32 bits in each lane
  ! HDF5's words have their high byte first. To swap the bytes of a word is to multiply it by 256.
  integer(int64), parameter :: swap = merge(256, 1, transfer([1_int8, 0_int8], 0_int16) == 1)

contains

  integer(int64) function fletcher32(words, count) bind(c, name="fortlane_fletcher32")
    integer(int64), value :: count
    integer(int16), intent(in) :: words(count)
    integer(int64) :: total, running, start, i, lane  ! `running` is the sum of the totals after each word
    integer(int32) :: totals(lanes), runnings(lanes)

    total = 0
    running = 0
    do start = 0, count - lanes*steps, lanes*steps
      totals = 0
      runnings = 0
      do i = start, start + lanes*(steps - 1), lanes
        totals = totals + iand(int(words(i + 1:i + lanes), int32), 65535_int32)
        runnings = runnings + totals
      end do
      running = running + lanes*steps*total
      do lane = 1, lanes
        running = running + lanes*runnings(lane) - (lane - 1)*totals(lane)
        total = total + totals(lane)
      end do
      total = reduced(total)
      running = reduced(running)
    end do
    do i = count - mod(count, lanes*steps) + 1, count
      total = total + iand(int(words(i), int64), modulus)
      running = running + total
    end do
    fletcher32 = ishft(reduced(swap*running), 16) + reduced(swap*total)
  end function fletcher32

  ! Only 0 gives 0. Other multiples of the modulus give the modulus.
  pure integer(int64) function reduced(sum)
    integer(int64), intent(in) :: sum

    reduced = mod(sum - 1, modulus) + 1
  end function reduced
end module fortlane_checksums
