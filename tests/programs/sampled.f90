! Work in a module's procedure, and a barrier in an external one.
module grid
    implicit none
    real(8), volatile :: total = 0
contains
    subroutine relax()
        integer :: i
        do i = 1, 50000000
            total = total + 1
        end do
    end subroutine
end module

subroutine exchange()
    use mpi
    implicit none
    integer :: error
    call MPI_Barrier(MPI_COMM_WORLD, error)
end subroutine

program demo
    use grid
    use mpi
    implicit none
    integer :: error
    call MPI_Init(error)
    call relax()
    call exchange()
    call MPI_Finalize(error)
end program
