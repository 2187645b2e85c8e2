//! The MPI functions that are recorded. Local queries, such as `MPI_Comm_rank`, are not.
//!
//! A row has a name, `large` if there is an `MPI_X_c` too, the number of arguments, the mode and the shape.

use std::sync::atomic::AtomicU64;

use super::absent;
use super::dispatch::{Entry, dispatch};
use super::function::Amount::*;
use super::function::{self, Amount, Creation, Function, Handle, Members, Partitions, Peers, Quantity, Shape, Spread};
use crate::hooks::binding::LateSymbol;
use crate::hooks::exports::{export, return_address};
use crate::system::symbol::symbol;
use tracemill_codes::mpi::class::{RUNTIME, WAIT, WORK};
use tracemill_codes::mpi::mode::{BLOCKING, IMMEDIATE, PERSISTENT};
use tracemill_codes::mpi::operation::*;

macro_rules! functions {
    ($($name:ident $($large:ident)? ($arity:tt) $mode:ident $shape:expr;)*) => {
        $(
            #[allow(non_snake_case)]
            mod $name {
                use super::*;

                static FUNCTION: Function =
                    Function { name: concat!("MPI_", stringify!($name)), mode: $mode, shape: $shape, id: AtomicU64::new(0) };
                entries!($name $arity "" false);
                $(entries!($large $name $arity);)?
            }
        )*
    };
}

macro_rules! entries {
    (large $name:ident $arity:tt) => {
        entries!($name $arity "_c" true);
    };
    ($name:ident $arity:tt $suffix:literal $is_large:literal) => {
        entry!(concat!("MPI_", stringify!($name), $suffix), $is_large, $arity);
        entry!(concat!("PMPI_", stringify!($name), $suffix), $is_large, $arity);
    };
}

/// A hook must declare exactly its function's arguments: it may write to those that lie on the stack.
macro_rules! entry {
    ($name:expr, $is_large:literal, 0) => { entry!($name, $is_large, ()); };
    ($name:expr, $is_large:literal, 1) => { entry!($name, $is_large, (a)); };
    ($name:expr, $is_large:literal, 2) => { entry!($name, $is_large, (a b)); };
    ($name:expr, $is_large:literal, 3) => { entry!($name, $is_large, (a b c)); };
    ($name:expr, $is_large:literal, 4) => { entry!($name, $is_large, (a b c d)); };
    ($name:expr, $is_large:literal, 5) => { entry!($name, $is_large, (a b c d e)); };
    ($name:expr, $is_large:literal, 6) => { entry!($name, $is_large, (a b c d e f)); };
    ($name:expr, $is_large:literal, 7) => { entry!($name, $is_large, (a b c d e f g)); };
    ($name:expr, $is_large:literal, 8) => { entry!($name, $is_large, (a b c d e f g h)); };
    ($name:expr, $is_large:literal, 9) => { entry!($name, $is_large, (a b c d e f g h i)); };
    ($name:expr, $is_large:literal, 10) => { entry!($name, $is_large, (a b c d e f g h i j)); };
    ($name:expr, $is_large:literal, 11) => { entry!($name, $is_large, (a b c d e f g h i j k)); };
    ($name:expr, $is_large:literal, 12) => { entry!($name, $is_large, (a b c d e f g h i j k l)); };
    ($name:expr, $is_large:literal, 13) => { entry!($name, $is_large, (a b c d e f g h i j k l m)); };
    ($name:expr, $is_large:literal, ($($argument:ident)*)) => {
        export!(@version $name, "TRACEMILL");
        const _: () = {
            #[used]
            #[unsafe(link_section = "tracemill_mpi_entries")]
            static ENTRY: Entry =
                Entry { function: &FUNCTION, binding: LateSymbol::new(symbol!($name)), has_large_counts: $is_large, resolve };

            export!(@function hook, $name, "TRACEMILL", |$($argument),*| {
                dispatch(&ENTRY, &mut [$($argument),*], return_address!())
            });

            extern "C" fn resolve() -> usize {
                absent::resolve(&ENTRY, hook as *const () as usize)
            }
        };
    };
}

const fn collective(operation: u64, communicator: usize, amount: Amount) -> Shape {
    let has_root = matches!(operation, BROADCAST | GATHER | GATHERV | SCATTER | SCATTERV | REDUCE);
    Shape::Collective(function::Collective {
        operation,
        handle: Handle::Communicator,
        group: communicator,
        has_root,
        amount,
    })
}

const fn over(handle: Handle, group: usize, amount: Amount) -> Shape {
    Shape::Collective(function::Collective { operation: OTHER, handle, group, has_root: false, amount })
}

const fn over_file(amount: Amount) -> Shape {
    over(Handle::File, 0, amount)
}

const fn communicator(parent: Option<usize>, result: usize, members: Members) -> Shape {
    Shape::Create(Creation { handle: Handle::Communicator, parent, result, members })
}

const fn chosen(result: usize) -> Shape {
    communicator(Some(0), result, Members::Chosen)
}

const fn copy(handle: Handle, parent: usize, result: usize) -> Shape {
    Shape::Create(Creation { handle, parent: Some(parent), result, members: Members::OfParent })
}

const SEND: Shape = Shape::Send { is_buffered: false };
const BUFFERED_SEND: Shape = Shape::Send { is_buffered: true };
const GATHERED: Amount = BlockOr { buffer: 0, other_count: 4 };
const GATHERED_UNEVENLY: Amount = BlockOrOwnEntry { buffer: 0, other_counts: 4 };
const SCATTERED: Amount = BlockOr { buffer: 3, other_count: 1 };
const SCATTERED_UNEVENLY: Amount = BlockOrOwnEntry { buffer: 4, other_counts: 1 };
const TYPED_TO_NEIGHBOURS: Amount = ToEach(Spread::CountsAndTypes, Peers::Neighbours);

functions! {
    Init (2) BLOCKING Shape::Init;
    Init_thread (4) BLOCKING Shape::Init;
    Session_init (3) BLOCKING Shape::InitSession;
    Finalize (0) BLOCKING Shape::Finalize;
    Session_finalize (1) BLOCKING Shape::FinalizeSession;
    Abort (2) BLOCKING Shape::State(RUNTIME);
    Buffer_detach large (2) BLOCKING Shape::State(RUNTIME);

    Send large (6) BLOCKING SEND;
    Isend large (7) IMMEDIATE SEND;
    Send_init large (7) PERSISTENT SEND;
    Ssend large (6) BLOCKING SEND;
    Issend large (7) IMMEDIATE SEND;
    Ssend_init large (7) PERSISTENT SEND;
    Rsend large (6) BLOCKING SEND;
    Irsend large (7) IMMEDIATE SEND;
    Rsend_init large (7) PERSISTENT SEND;
    Bsend large (6) BLOCKING BUFFERED_SEND;
    Ibsend large (7) IMMEDIATE BUFFERED_SEND;
    Bsend_init large (7) PERSISTENT BUFFERED_SEND;
    Recv large (7) BLOCKING Shape::Receive;
    Irecv large (7) IMMEDIATE Shape::Receive;
    Recv_init large (7) PERSISTENT Shape::Receive;
    Sendrecv large (12) BLOCKING Shape::SendReceive;
    Isendrecv large (12) IMMEDIATE Shape::SendReceive;
    Sendrecv_replace large (9) BLOCKING Shape::SendReceiveReplace;
    Isendrecv_replace large (9) IMMEDIATE Shape::SendReceiveReplace;
    Mrecv large (5) BLOCKING Shape::ReceiveFound;
    Imrecv large (5) IMMEDIATE Shape::ReceiveFound;
    Probe (4) BLOCKING Shape::Probe { polls: false, takes: false };
    Iprobe (5) BLOCKING Shape::Probe { polls: true, takes: false };
    Mprobe (5) BLOCKING Shape::Probe { polls: false, takes: true };
    Improbe (6) BLOCKING Shape::Probe { polls: true, takes: true };

    Start (1) BLOCKING Shape::Start;
    Startall (2) BLOCKING Shape::StartAll;
    Cancel (1) BLOCKING Shape::Cancel;
    Request_free (1) BLOCKING Shape::FreeRequest;
    Wait (2) BLOCKING Shape::Wait(Quantity::One);
    Test (3) BLOCKING Shape::Test(Quantity::One);
    Waitall (3) BLOCKING Shape::Wait(Quantity::All);
    Testall (4) BLOCKING Shape::Test(Quantity::All);
    Waitany (4) BLOCKING Shape::Wait(Quantity::Any);
    Testany (5) BLOCKING Shape::Test(Quantity::Any);
    Waitsome (5) BLOCKING Shape::Wait(Quantity::Some);
    Testsome (5) BLOCKING Shape::Test(Quantity::Some);
    Request_get_status (3) BLOCKING Shape::Observe(Quantity::One);
    Request_get_status_all (4) BLOCKING Shape::Observe(Quantity::All);
    Request_get_status_any (5) BLOCKING Shape::Observe(Quantity::Any);
    Request_get_status_some (5) BLOCKING Shape::Observe(Quantity::Some);

    Psend_init (9) PERSISTENT Shape::Partitioned { sends: true };
    Precv_init (9) PERSISTENT Shape::Partitioned { sends: false };
    Pready (2) BLOCKING Shape::MarkReady(Partitions::One);
    Pready_range (3) BLOCKING Shape::MarkReady(Partitions::Range);
    Pready_list (3) BLOCKING Shape::MarkReady(Partitions::List);
    Parrived (3) BLOCKING Shape::PollArrival;

    Barrier (1) BLOCKING collective(BARRIER, 0, Nothing);
    Ibarrier (2) IMMEDIATE collective(BARRIER, 0, Nothing);
    Barrier_init (3) PERSISTENT collective(BARRIER, 0, Nothing);
    Bcast large (5) BLOCKING collective(BROADCAST, 4, Block(1));
    Ibcast large (6) IMMEDIATE collective(BROADCAST, 4, Block(1));
    Bcast_init large (7) PERSISTENT collective(BROADCAST, 4, Block(1));
    Reduce large (7) BLOCKING collective(REDUCE, 6, Block(2));
    Ireduce large (8) IMMEDIATE collective(REDUCE, 6, Block(2));
    Reduce_init large (9) PERSISTENT collective(REDUCE, 6, Block(2));
    Allreduce large (6) BLOCKING collective(ALLREDUCE, 5, Block(2));
    Iallreduce large (7) IMMEDIATE collective(ALLREDUCE, 5, Block(2));
    Allreduce_init large (8) PERSISTENT collective(ALLREDUCE, 5, Block(2));
    Scan large (6) BLOCKING collective(SCAN, 5, Block(2));
    Iscan large (7) IMMEDIATE collective(SCAN, 5, Block(2));
    Scan_init large (8) PERSISTENT collective(SCAN, 5, Block(2));
    Exscan large (6) BLOCKING collective(EXSCAN, 5, Block(2));
    Iexscan large (7) IMMEDIATE collective(EXSCAN, 5, Block(2));
    Exscan_init large (8) PERSISTENT collective(EXSCAN, 5, Block(2));
    Reduce_scatter large (6) BLOCKING collective(REDUCE_SCATTER, 5, ReducedEntries(2));
    Ireduce_scatter large (7) IMMEDIATE collective(REDUCE_SCATTER, 5, ReducedEntries(2));
    Reduce_scatter_init large (8) PERSISTENT collective(REDUCE_SCATTER, 5, ReducedEntries(2));
    Reduce_scatter_block large (6) BLOCKING collective(REDUCE_SCATTER_BLOCK, 5, Reduced(2));
    Ireduce_scatter_block large (7) IMMEDIATE collective(REDUCE_SCATTER_BLOCK, 5, Reduced(2));
    Reduce_scatter_block_init large (8) PERSISTENT collective(REDUCE_SCATTER_BLOCK, 5, Reduced(2));
    Gather large (8) BLOCKING collective(GATHER, 7, GATHERED);
    Igather large (9) IMMEDIATE collective(GATHER, 7, GATHERED);
    Gather_init large (10) PERSISTENT collective(GATHER, 7, GATHERED);
    Gatherv large (9) BLOCKING collective(GATHERV, 8, GATHERED_UNEVENLY);
    Igatherv large (10) IMMEDIATE collective(GATHERV, 8, GATHERED_UNEVENLY);
    Gatherv_init large (11) PERSISTENT collective(GATHERV, 8, GATHERED_UNEVENLY);
    Scatter large (8) BLOCKING collective(SCATTER, 7, SCATTERED);
    Iscatter large (9) IMMEDIATE collective(SCATTER, 7, SCATTERED);
    Scatter_init large (10) PERSISTENT collective(SCATTER, 7, SCATTERED);
    Scatterv large (9) BLOCKING collective(SCATTERV, 8, SCATTERED_UNEVENLY);
    Iscatterv large (10) IMMEDIATE collective(SCATTERV, 8, SCATTERED_UNEVENLY);
    Scatterv_init large (11) PERSISTENT collective(SCATTERV, 8, SCATTERED_UNEVENLY);
    Allgather large (7) BLOCKING collective(ALLGATHER, 6, GATHERED);
    Iallgather large (8) IMMEDIATE collective(ALLGATHER, 6, GATHERED);
    Allgather_init large (9) PERSISTENT collective(ALLGATHER, 6, GATHERED);
    Allgatherv large (8) BLOCKING collective(ALLGATHERV, 7, GATHERED_UNEVENLY);
    Iallgatherv large (9) IMMEDIATE collective(ALLGATHERV, 7, GATHERED_UNEVENLY);
    Allgatherv_init large (10) PERSISTENT collective(ALLGATHERV, 7, GATHERED_UNEVENLY);
    Alltoall large (7) BLOCKING collective(ALLTOALL, 6, ToEach(Spread::Even, Peers::All));
    Ialltoall large (8) IMMEDIATE collective(ALLTOALL, 6, ToEach(Spread::Even, Peers::All));
    Alltoall_init large (9) PERSISTENT collective(ALLTOALL, 6, ToEach(Spread::Even, Peers::All));
    Alltoallv large (9) BLOCKING collective(ALLTOALLV, 8, ToEach(Spread::Counts, Peers::All));
    Ialltoallv large (10) IMMEDIATE collective(ALLTOALLV, 8, ToEach(Spread::Counts, Peers::All));
    Alltoallv_init large (11) PERSISTENT collective(ALLTOALLV, 8, ToEach(Spread::Counts, Peers::All));
    Alltoallw large (9) BLOCKING collective(ALLTOALLW, 8, ToEach(Spread::CountsAndTypes, Peers::All));
    Ialltoallw large (10) IMMEDIATE collective(ALLTOALLW, 8, ToEach(Spread::CountsAndTypes, Peers::All));
    Alltoallw_init large (11) PERSISTENT collective(ALLTOALLW, 8, ToEach(Spread::CountsAndTypes, Peers::All));
    Neighbor_allgather large (7) BLOCKING collective(AMONG_NEIGHBOURS, 6, Block(1));
    Ineighbor_allgather large (8) IMMEDIATE collective(AMONG_NEIGHBOURS, 6, Block(1));
    Neighbor_allgather_init large (9) PERSISTENT collective(AMONG_NEIGHBOURS, 6, Block(1));
    Neighbor_allgatherv large (8) BLOCKING collective(AMONG_NEIGHBOURS, 7, Block(1));
    Ineighbor_allgatherv large (9) IMMEDIATE collective(AMONG_NEIGHBOURS, 7, Block(1));
    Neighbor_allgatherv_init large (10) PERSISTENT collective(AMONG_NEIGHBOURS, 7, Block(1));
    Neighbor_alltoall large (7) BLOCKING collective(AMONG_NEIGHBOURS, 6, ToEach(Spread::Even, Peers::Neighbours));
    Ineighbor_alltoall large (8) IMMEDIATE collective(AMONG_NEIGHBOURS, 6, ToEach(Spread::Even, Peers::Neighbours));
    Neighbor_alltoall_init large (9) PERSISTENT collective(AMONG_NEIGHBOURS, 6, ToEach(Spread::Even, Peers::Neighbours));
    Neighbor_alltoallv large (9) BLOCKING collective(AMONG_NEIGHBOURS, 8, ToEach(Spread::Counts, Peers::Neighbours));
    Ineighbor_alltoallv large (10) IMMEDIATE collective(AMONG_NEIGHBOURS, 8, ToEach(Spread::Counts, Peers::Neighbours));
    Neighbor_alltoallv_init large (11) PERSISTENT collective(AMONG_NEIGHBOURS, 8, ToEach(Spread::Counts, Peers::Neighbours));
    Neighbor_alltoallw large (9) BLOCKING collective(AMONG_NEIGHBOURS, 8, TYPED_TO_NEIGHBOURS);
    Ineighbor_alltoallw large (10) IMMEDIATE collective(AMONG_NEIGHBOURS, 8, TYPED_TO_NEIGHBOURS);
    Neighbor_alltoallw_init large (11) PERSISTENT collective(AMONG_NEIGHBOURS, 8, TYPED_TO_NEIGHBOURS);

    Comm_dup (2) BLOCKING copy(Handle::Communicator, 0, 1);
    Comm_dup_with_info (3) BLOCKING copy(Handle::Communicator, 0, 2);
    Comm_idup (3) IMMEDIATE copy(Handle::Communicator, 0, 1);
    Comm_idup_with_info (4) IMMEDIATE copy(Handle::Communicator, 0, 2);
    Comm_split (4) BLOCKING chosen(3);
    Comm_split_type (5) BLOCKING chosen(4);
    Comm_create (3) BLOCKING chosen(2);
    Cart_create (6) BLOCKING chosen(5);
    Cart_sub (3) BLOCKING chosen(2);
    Graph_create (6) BLOCKING chosen(5);
    Dist_graph_create (9) BLOCKING chosen(8);
    Dist_graph_create_adjacent (10) BLOCKING chosen(9);
    Intercomm_merge (3) BLOCKING chosen(2);
    Comm_create_group (4) BLOCKING communicator(Some(0), 3, Members::Callers { tag: Some(2) });
    Intercomm_create (6) BLOCKING communicator(None, 5, Members::Callers { tag: None });
    Comm_create_from_group (5) BLOCKING communicator(None, 4, Members::Callers { tag: None });
    Intercomm_create_from_groups (8) BLOCKING communicator(None, 7, Members::Callers { tag: None });
    Comm_free (1) BLOCKING Shape::Free(Handle::Communicator);
    Comm_disconnect (1) BLOCKING Shape::Free(Handle::Communicator);
    Comm_spawn (8) BLOCKING Shape::State(RUNTIME);
    Comm_spawn_multiple (9) BLOCKING Shape::State(RUNTIME);
    Comm_accept (5) BLOCKING Shape::State(WAIT);
    Comm_connect (5) BLOCKING Shape::State(WAIT);

    Win_create large (6) BLOCKING copy(Handle::Window, 4, 5);
    Win_allocate large (6) BLOCKING copy(Handle::Window, 3, 5);
    Win_allocate_shared large (6) BLOCKING copy(Handle::Window, 3, 5);
    Win_create_dynamic (3) BLOCKING copy(Handle::Window, 1, 2);
    Win_free (1) BLOCKING Shape::Free(Handle::Window);
    Win_fence (2) BLOCKING over(Handle::Window, 1, Nothing);
    Win_test (2) BLOCKING Shape::Poll { flag: 1 };
    Win_lock (4) BLOCKING Shape::State(WAIT);
    Win_lock_all (2) BLOCKING Shape::State(WAIT);
    Win_start (3) BLOCKING Shape::State(WAIT);
    Win_wait (1) BLOCKING Shape::State(WAIT);
    Win_unlock (2) BLOCKING Shape::State(RUNTIME);
    Win_unlock_all (1) BLOCKING Shape::State(RUNTIME);
    Win_post (3) BLOCKING Shape::State(RUNTIME);
    Win_complete (1) BLOCKING Shape::State(RUNTIME);
    Win_flush (2) BLOCKING Shape::State(RUNTIME);
    Win_flush_all (1) BLOCKING Shape::State(RUNTIME);
    Win_flush_local (2) BLOCKING Shape::State(RUNTIME);
    Win_flush_local_all (1) BLOCKING Shape::State(RUNTIME);
    Put large (8) BLOCKING Shape::Transfer(RUNTIME, Block(1));
    Rput large (9) IMMEDIATE Shape::Transfer(RUNTIME, Block(1));
    Get large (8) BLOCKING Shape::Transfer(RUNTIME, Block(1));
    Rget large (9) IMMEDIATE Shape::Transfer(RUNTIME, Block(1));
    Accumulate large (9) BLOCKING Shape::Transfer(RUNTIME, Block(1));
    Raccumulate large (10) IMMEDIATE Shape::Transfer(RUNTIME, Block(1));
    Get_accumulate large (12) BLOCKING Shape::Transfer(RUNTIME, Block(4));
    Rget_accumulate large (13) IMMEDIATE Shape::Transfer(RUNTIME, Block(4));
    Fetch_and_op (7) BLOCKING Shape::Transfer(RUNTIME, One(2));
    Compare_and_swap (7) BLOCKING Shape::Transfer(RUNTIME, One(3));

    File_open (5) BLOCKING copy(Handle::File, 0, 4);
    File_close (1) BLOCKING Shape::Free(Handle::File);
    File_delete (2) BLOCKING Shape::State(WORK);
    File_sync (1) BLOCKING over_file(Nothing);
    File_set_view (6) BLOCKING over_file(Nothing);
    File_set_size (2) BLOCKING over_file(Nothing);
    File_preallocate (2) BLOCKING over_file(Nothing);
    File_set_info (2) BLOCKING over_file(Nothing);
    File_set_atomicity (2) BLOCKING over_file(Nothing);
    File_seek_shared (3) BLOCKING over_file(Nothing);
    File_read large (5) BLOCKING Shape::Transfer(WORK, Block(2));
    File_iread large (5) IMMEDIATE Shape::Transfer(WORK, Block(2));
    File_read_at large (6) BLOCKING Shape::Transfer(WORK, Block(3));
    File_iread_at large (6) IMMEDIATE Shape::Transfer(WORK, Block(3));
    File_read_shared large (5) BLOCKING Shape::Transfer(WORK, Block(2));
    File_iread_shared large (5) IMMEDIATE Shape::Transfer(WORK, Block(2));
    File_read_all large (5) BLOCKING over_file(Block(2));
    File_iread_all large (5) IMMEDIATE over_file(Block(2));
    File_read_all_begin large (4) BLOCKING over_file(Block(2));
    File_read_all_end (3) BLOCKING Shape::State(RUNTIME);
    File_read_at_all large (6) BLOCKING over_file(Block(3));
    File_iread_at_all large (6) IMMEDIATE over_file(Block(3));
    File_read_at_all_begin large (5) BLOCKING over_file(Block(3));
    File_read_at_all_end (3) BLOCKING Shape::State(RUNTIME);
    File_read_ordered large (5) BLOCKING over_file(Block(2));
    File_read_ordered_begin large (4) BLOCKING over_file(Block(2));
    File_read_ordered_end (3) BLOCKING Shape::State(RUNTIME);
    File_write large (5) BLOCKING Shape::Transfer(WORK, Block(2));
    File_iwrite large (5) IMMEDIATE Shape::Transfer(WORK, Block(2));
    File_write_at large (6) BLOCKING Shape::Transfer(WORK, Block(3));
    File_iwrite_at large (6) IMMEDIATE Shape::Transfer(WORK, Block(3));
    File_write_shared large (5) BLOCKING Shape::Transfer(WORK, Block(2));
    File_iwrite_shared large (5) IMMEDIATE Shape::Transfer(WORK, Block(2));
    File_write_all large (5) BLOCKING over_file(Block(2));
    File_iwrite_all large (5) IMMEDIATE over_file(Block(2));
    File_write_all_begin large (4) BLOCKING over_file(Block(2));
    File_write_all_end (3) BLOCKING Shape::State(RUNTIME);
    File_write_at_all large (6) BLOCKING over_file(Block(3));
    File_iwrite_at_all large (6) IMMEDIATE over_file(Block(3));
    File_write_at_all_begin large (5) BLOCKING over_file(Block(3));
    File_write_at_all_end (3) BLOCKING Shape::State(RUNTIME);
    File_write_ordered large (5) BLOCKING over_file(Block(2));
    File_write_ordered_begin large (4) BLOCKING over_file(Block(2));
    File_write_ordered_end (3) BLOCKING Shape::State(RUNTIME);
}
