"""Holistic Trace Analysis on a folder: its analyses that answer what `tracemill explain` does.

Its search for stragglers is left out, since it fails on the names of today's NCCL kernels.
"""

import sys

from hta.trace_analysis import TraceAnalysis


def main(folder: str) -> None:
    analysis = TraceAnalysis(trace_dir=folder)
    ranks = sorted(analysis.t.traces)
    print(analysis.get_temporal_breakdown(visualize=False))
    print(analysis.get_gpu_kernel_breakdown(visualize=False))
    print(analysis.get_comm_comp_overlap(visualize=False))
    print(analysis.get_idle_time_breakdown(ranks=ranks, visualize=False))
    print(analysis.get_cuda_kernel_launch_stats(ranks=ranks, visualize=False))


if __name__ == "__main__":
    main(sys.argv[1])
