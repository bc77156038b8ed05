! A module procedure, an external one and a main program, each with a size of its own.
module grid
  implicit none
  character, pointer :: kept(:)
contains
  subroutine build_mesh()
    allocate(kept(7001))
  end subroutine
end module

subroutine solve()
  use grid
  allocate(kept(7002))
end subroutine

program simulation
  use grid
  call build_mesh()
  call solve()
  allocate(kept(7003))
end program
