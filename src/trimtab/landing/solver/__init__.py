"""The default method: a beam search over landing orders, block by block, and the proofs that a block is optimal."""
