"""Events, their encoding and hashes, the Merkle tree, checkpoints and the LMDB log."""
