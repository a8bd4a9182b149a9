! Counted loops that walk a linked list.

!> walk_with_rare_changes
module wr_lists
  type :: wr_spin
    real :: s(2)
  end type
  type :: wr_node
    real(8) :: x, v(0:1)
    type(wr_spin) :: spins(2)
    integer :: tag
    type(wr_node), pointer :: next => null()
  end type
  type :: wr_note
    type(wr_node), pointer :: of
    type(wr_note), pointer :: next => null()
  end type
contains
  subroutine wr_kick(p, e)
    type(wr_node) :: p
    real(8) :: e
    p%v = p%v + e*[1, 2]
  end subroutine
end module
subroutine walk_with_rare_changes(n, x, y, id)
  use wr_lists
  include 'head'
  type(wr_node), pointer :: head, this, ahead
  type(wr_note), pointer :: notes, note
  real(8) :: rho(0:8)
  nullify (head, notes)
  do k = n + 2, 1, -1
    m = min(k, n)
    allocate (this)
    this%x = x(m); this%v = y(m); this%tag = id(m); this%spins = wr_spin([1, k]); this%next => head
    head => this
  end do
  rho = 0
  do j = 1, n
    ahead => this%next
    if (this%tag == 2) then
      this => ahead
      cycle
    end if
    call wr_kick(this, sin(this%x))
    this%spins(2)%s(1) = this%spins(1)%s(2) + this%tag
    if (this%x < 0.5d0) then
      allocate (note)
      note%of => this; note%next => notes; notes => note
    end if
    if (mod(j, 1500) == 40) ahead%x = ahead%x/2
    rho(int(this%x)) = rho(int(this%x)) + this%v(1)
    this => ahead
  end do
  id(1) = int(this%spins(1)%s(2) + 7*ahead%spins(1)%s(2))
  do while (associated(notes))
    m = m + 1
    notes%of%v(0) = m
    notes => notes%next
  end do
  do k = 1, n
    x(k) = head%v(0) + head%x; y(k) = head%v(1) + head%spins(2)%s(1)
    head => head%next
  end do
  y(:9) = y(:9) + rho
end subroutine
!> walk_round_a_ring serial
subroutine walk_round_a_ring(n, x, y, id)
  include 'head'
  type :: node
    real(8) :: total = 0
    type(node), pointer :: next
  end type
  type(node), target :: ring(3)
  type(node), pointer :: this
  ring(1)%next => ring(2); ring(2)%next => ring(3); ring(3)%next => ring(2)
  this => ring(1)
  do j = 1, n
    this%total = this%total/2 + x(j)
    y(j) = this%total
    this => this%next
  end do
end subroutine
!> walk_that_reads_another_node refused: `head%total` may lie in a node
subroutine walk_that_reads_another_node(n, x, y, id)
  include 'head'
  type :: node
    real(8) :: total
    type(node), pointer :: next
  end type
  type(node), pointer :: head, this
  allocate (head)
  head%next => head
  this => head
  do j = 1, n
    this%total = head%total + x(j)
    this => this%next
  end do
end subroutine
!> walk_that_reads_the_next_node refused: the component `next` of a node
subroutine walk_that_reads_the_next_node(n, x, y, id)
  include 'head'
  type :: node
    real(8) :: total
    type(node), pointer :: next
  end type
  type(node), pointer :: this
  allocate (this)
  this%next => this
  do j = 1, n
    this%total = this%next%total + x(j)
    this => this%next
  end do
end subroutine
