"""Bracket scores, speed/accuracy curves, significance tests and plots."""

from .curves import Curve, compare, curve
from .evaluation import Evaluation, evaluate
from .measurement import Measurement
from .scoring import Scores, score
from .tracing import trace

__all__ = [
    "Curve",
    "Evaluation",
    "Measurement",
    "Scores",
    "compare",
    "curve",
    "evaluate",
    "score",
    "trace",
]
