! Passes numbers round a ring, through the binding that BINDING chooses, and writes what it has counted
! as mpi_calls.c does.
program ring
#if BINDING == 8
    use mpi_f08
#elif BINDING == 90
    use mpi
#endif
    implicit none
#if BINDING == 77
    include 'mpif.h'
#endif
#if BINDING == 8
    type(MPI_Request) :: requests(2)
#else
    integer :: requests(2)
#endif
    integer, parameter :: rounds = 5
    integer, asynchronous :: outgoing(10), incoming(10)
    integer :: rank, ranks, next, round, error, counts
    character(len=16) :: name

    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
    next = modulo(rank + 1, ranks)
    outgoing = rank
    do round = 1, rounds
        call MPI_Irecv(incoming, 10, MPI_INTEGER, MPI_ANY_SOURCE, round, MPI_COMM_WORLD, requests(1), error)
        call MPI_Isend(outgoing, 7, MPI_INTEGER, next, round, MPI_COMM_WORLD, requests(2), error)
        call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
        if (incoming(7) /= modulo(rank - 1, ranks)) error stop
        call MPI_Allreduce(MPI_IN_PLACE, incoming, 3, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
    end do
    call MPI_Barrier(MPI_COMM_WORLD, error)
    call MPI_Finalize(error)

    write (name, '(a, i0)') 'counts.', rank
    open (newunit=counts, file=name)
    write (counts, *) 'message', rank, next, rounds, 28*rounds
    write (counts, *) 'call MPI_Irecv', rounds, 28*rounds
    write (counts, *) 'call MPI_Isend', rounds, 28*rounds
    write (counts, *) 'call MPI_Waitall', rounds, 0
    write (counts, *) 'call MPI_Allreduce', rounds, 12*rounds
    write (counts, '(a)') 'call MPI_Init 1 0', 'call MPI_Barrier 1 0', 'call MPI_Finalize 1 0'
    close (counts)
end program ring
