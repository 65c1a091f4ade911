"""Finding the skills that fit a text: a word index, embeddings, and a gate."""

import os

# numpy's BLAS starts a thread for each core when it is imported, and they spin after every
# product. Ours are far too small to gain from that.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Each library reads its switch when it is imported, and only this package imports them.
# onnxruntime would otherwise store a device id and call its collector, whatever its API is told.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")
