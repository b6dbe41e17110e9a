"""A little language of smoothing, after thornton (2011): methods that nest, fitted to counts."""

from .backing_off import GoodTuring, Katz, MooreQuirk
from .church_gale import ChurchGale
from .counts import END, START, UNKNOWN, Counts
from .discounts import SmoothingWarning
from .interpolating import (
    MLE,
    AbsoluteDiscounting,
    AddLambda,
    AddOne,
    Interpolation,
    JelinekMercer,
    KneserNey,
    ModifiedKneserNey,
    OneCount,
    Uniform,
    WittenBell,
)
from .language import parse_method
from .method import Method
from .models import Model
from .quantities import Count, Probability

__all__ = [
    "END",
    "MLE",
    "START",
    "UNKNOWN",
    "AbsoluteDiscounting",
    "AddLambda",
    "AddOne",
    "ChurchGale",
    "Count",
    "Counts",
    "GoodTuring",
    "Interpolation",
    "JelinekMercer",
    "Katz",
    "KneserNey",
    "Method",
    "Model",
    "ModifiedKneserNey",
    "MooreQuirk",
    "OneCount",
    "Probability",
    "SmoothingWarning",
    "Uniform",
    "WittenBell",
    "parse_method",
]
