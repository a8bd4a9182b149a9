! The particle of benchmarks/containers.py, which has 80 bytes.
module electrons
  implicit none
  type :: electron_type
    real(8) :: ph(6), ct(3)
    integer(8) :: gid
  end type electron_type
end module electrons
