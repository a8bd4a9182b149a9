! Physics in blocks of columns: each block is passed to a routine whose inner loops run across the columns.
module blocked
  implicit none
  type :: tendency
    real(8), pointer :: heat(:, :), water(:, :, :), echo(:, :)
  end type
contains
  subroutine physics(used, width, levels, t, heat, water)
    integer :: used, width, levels, i, k, m, kind(width)
    real(8) :: t(width, levels), heat(width, levels), water(width, levels, 2), store(width, 4, 2)
    do m = 1, 4
      do i = 1, used
        store(i, m, 1) = t(i, 1) + m
        store(i, m, 2) = t(i, 2)*m
      end do
    end do
    do k = 2, levels
      do i = 1, used
        t(i, k) = t(i, k - 1)/2 + sqrt(abs(t(i, k)))
        if (t(i, k) > 1) heat(i, k) = heat(i, k) + t(i, k)
        kind(i) = 1 + mod(int(100*abs(t(i, k))), 5)  ! the fifth runs on into the next plane, as old codes do
      end do
      do i = 1, used
        if (t(i, k) < 1.6d0) store(i, kind(i), 1) = store(i, kind(i), 1)*t(i, k)
        water(i, k, 2) = water(i, k - 1, 1) + store(i, kind(i), 1)
      end do
      store(1:used, 1 + mod(k, 3), 1) = store(1:used, 2, 1) + store(1:used, 1, 2)/8
      store(2:used, 1 + mod(k, 3), 1) = store(1:used - 1, 2, 1)
    end do
  end subroutine

  ! These two components may overlap, since the routine names them as pointers.
  subroutine repeat_down(used, own)
    integer :: used, i
    type(tendency) :: own
    do i = 1, used - 1
      own%echo(i, 1) = own%heat(i, 1)*3
    end do
  end subroutine

  subroutine sweep(blocks, used, width, levels, t, own)
    integer :: blocks, used, width, levels, b
    real(8) :: t(:, :, :)
    type(tendency) :: own(:)
    do b = 1, blocks
      call physics(used, width, levels, t(:, :, b), own(b)%heat, own(b)%water)
      call repeat_down(used, own(b))
    end do
  end subroutine
end module

! The arrays have `rows` rows, of which the components take every `step`th, and the physics sees `width` of them.
subroutine forecast(rows, step, width, t, buffer)
  use blocked
  implicit none
  integer :: rows, step, width, b
  real(8) :: t(rows, 6, 9)
  real(8), target :: buffer(rows*abs(step), 6, 3, 9)
  type(tendency) :: own(9)
  do b = 1, 9
    associate (first => merge(1, -rows*step, step > 0), last => merge(rows*step, 1, step > 0))
      own(b)%heat => buffer(first:last:step, :, 1, b)
      own(b)%water => buffer(first:last:step, :, 2:3, b)
      own(b)%echo => buffer(first + step:last:step, :, 1, b)
    end associate
  end do
  call sweep(9, min(rows, width) - 1, width, rows*6/max(rows, width), t, own)
end subroutine
