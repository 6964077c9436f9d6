"""The operations that upstream writes in Triton. Here they are libfattn's kernels."""
