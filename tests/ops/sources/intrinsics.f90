! Intrinsics that the front end writes in terms of others. The routines take (n, x, y, id), and loop over j.
module rewritten_intrinsics
  implicit none
contains
  subroutine double_products(n, x, y, id)
    integer :: n, id(n), j
    real(8) :: x(n), y(n)
    real :: a, pair(2)
    do j = 1, n
      a = real(x(j))
      pair = [a/3, real(y(j))]
      x(j) = y(j)/dprod(a + 1, 0.1) - dprod(y=a, x=real(y(j))) + dprod(0.1, 0.3)
      y(j) = sum(dprod(pair, a)) + dprod(1e30*a, 1e30)*1d-60
      y(j) = y(j) + dprod(halved(a), 1 + halved(a))
      id(j) = kind(dprod(a, a))
    end do
  end subroutine

  real function halved(a)
    real :: a
    a = a/2
    halved = a
  end function

  subroutine moved_bits(n, x, y, id)
    integer :: n, id(n), j, length, word, words(3)
    integer(8) :: long
    integer(1) :: short
    real(8) :: x(n), y(n)
    do j = 1, n
      length = mod(j, 33)
      word = int(y(j)*3d8)
      call mvbits(word, mod(j/3, 33 - length), length, id(j), mod(j/5, 33 - length))
      call mvbits(id(j), 0, 7, id(j), 3)
      call mvbits(topos=1, to=word, len=31, frompos=0, from=j)
      call mvbits(j, 32, 0, word, 32)
      call mvbits(-1, 0, 1, word, 31)
      words = [j, word, -j]
      call mvbits(word, 0, 32, words(3), 0)
      call mvbits(words(3:1:-1), [0, 4, 8], 9, words, 2)
      long = -j
      call mvbits(int(x(j)*1d18, 8), 0, mod(j, 65), long, 64 - mod(j, 65))
      short = int(mod(j, 100), 1)
      call mvbits(-77_1, 0_8, mod(j, 9), short, 8_2 - mod(j, 9))
      x(j) = sum(words*[1d0, 3d0, 7d0]) + short
      y(j) = ieor(shiftr(long, 32), iand(long, 4294967295_8))
    end do
  end subroutine
end module
