! Procedures of a submodule, each with a size of its own.
module grid
  implicit none
  character, pointer :: kept(:)
  interface
    module subroutine refine()
    end subroutine
  end interface
end module

submodule (grid) details
contains
  module subroutine refine()
    allocate(kept(7001))
    call helper()
  end subroutine

  subroutine helper()
    allocate(kept(7002))
  end subroutine
end submodule

program simulation
  use grid
  call refine()
end program
