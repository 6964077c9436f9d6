"""The order of tokens that gives every rank of a ring the same share of causal work."""

import numpy as np
import numpy.typing as npt


def zigzag_order(length: int, ranks: int) -> npt.NDArray[np.int64]:
    """Positions in the order to shard them evenly: of 2 * ranks chunks, rank r gets the r-th from each end.

    Index the sequence axis with this before sharding, and with its argsort to undo that.
    """
    if ranks < 1 or length % (2 * ranks):
        raise ValueError(f"length is {length}; for {ranks} ranks pad it to a multiple of {2 * ranks}")
    chunks = np.arange(length, dtype=np.int64).reshape(2 * ranks, -1)
    return np.stack((chunks[:ranks], chunks[: ranks - 1 : -1]), axis=1).reshape(-1)


def half_of(length: int) -> int:
    if length % 2:
        raise ValueError(
            f"a shard has {length} tokens; causal shards hold two equal chunks, see zigzag_order"
        )
    return length // 2
