"""Keeps the out-of-fold predictions of all trials available within a fixed amount of memory."""

import mmap
from dataclasses import replace
from tempfile import TemporaryFile

import numpy as np

from fstrack.records.trial import Trial

MAX_BYTES_IN_MEMORY = 200_000_000


class PredictionStore:
    """Moves predictions to anonymous temporary files once those in memory exceed `max_bytes`."""

    def __init__(self, max_bytes: int = MAX_BYTES_IN_MEMORY) -> None:
        self._free_bytes = max_bytes

    def add_trial(self, trial: Trial) -> Trial:
        """Return `trial`, with its predictions memory-mapped if memory is used up."""
        predictions = trial.predictions
        if predictions is None:
            return trial
        scores = None if predictions.scores is None else self._store_array(predictions.scores)
        y_pred = self._store_array(predictions.y_pred)
        return replace(trial, predictions=replace(predictions, y_pred=y_pred, scores=scores))

    def _store_array(self, array: np.ndarray) -> np.ndarray:
        if array.nbytes <= self._free_bytes:
            self._free_bytes -= array.nbytes
            return array
        try:
            with TemporaryFile() as file:
                file.write(np.ascontiguousarray(array).data)
                file.flush()
                buffer = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY, trackfd=False)
        except OSError:  # the temporary directory is full or read-only
            return array
        return np.frombuffer(buffer, array.dtype).reshape(array.shape)
