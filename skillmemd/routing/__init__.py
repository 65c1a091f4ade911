"""Finding the skills that fit a text: a word index, embeddings, and a gate."""

import os

# numpy's BLAS starts a thread for each core when it is imported, and they spin after every
# product. Ours are far too small to gain from that.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
