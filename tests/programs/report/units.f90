! Leaks nothing. With an argument, it leaks an array of 4,000 bytes.
program units
  implicit none
  character(len=20) :: text
  real :: chance
  call random_number(chance)
  write (text, '(F8.3)') chance
  read (text, *) chance
  open (10, status='scratch')
  write (10, '(A)') text
  print '(A, I3)', 'arguments:', command_argument_count()
  print *, text
  if (command_argument_count() > 0) call forget()
contains
  subroutine forget()
    real, pointer :: numbers(:)
    allocate (numbers(1000))
    call random_number(numbers)
  end subroutine
end program
